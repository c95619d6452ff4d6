import json
import subprocess
import sys
from pathlib import Path

import great_expectations as gx
import polars as pl
import pytest
from great_expectations import expectations as expect

from lendfolio.errors import InputError, SettingsError
from lendfolio.reading import DataSettings, read_bids, read_book
from lendfolio.validation import RULES, Checks, Suite, provide_suites, read_suite, suites
from lendfolio.validation.rules import BID_RULES
from tests.manual import blocks

ROOT = Path(__file__).parents[2]
LENIENT = DataSettings(max_quarantined_share=1)
RICH = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "annual_income", "min_value": 40_000}}
SHORT = {"type": "expect_column_distinct_values_to_be_in_set", "kwargs": {"column": "term_months", "value_set": [36]}}
SMALL = {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "amount", "max_value": 10}}


@pytest.fixture
def project(tmp_path):
    provide_suites(tmp_path / "gx")
    return tmp_path / "gx"


def opened(project):
    return gx.get_context(mode="file", project_root_dir=project.parent)


def checked(paths, *own):
    return read_book(paths, settings=LENIENT, checks=Checks(Suite("loans", own)))


def test_the_checkout_has_this_releases_suites(project):
    for path in project.glob("expectations/*.json"):
        assert json.loads((ROOT / "gx/expectations" / path.name).read_bytes()) == json.loads(path.read_bytes())


def test_the_saved_suite_runs_in_plain_great_expectations_on_the_standard_columns(project, book, read):
    loans = read(book).loans
    loans[0, "recoveries"] = 1e9
    context = opened(project)
    outcome = context.data_sources.pandas_default.read_dataframe(loans.to_pandas()).validate(
        context.suites.get("loans")
    )
    failed = [result.expectation_config.kwargs["column"] for result in outcome.results if not result.success]
    assert (len(outcome.results), failed) == (len(RULES), ["recoveries"])


def test_an_expectation_added_in_the_usual_way_quarantines_and_its_result_is_stored(project, book, save):
    added = expect.ExpectColumnValuesToBeBetween(column="issue_date", min_value="2022-06-01", description="Recent")
    opened(project).suites.get("loans").add_expectation(added)
    suite = read_suite(project, "loans")
    assert len(suite.own) == 1

    whole = read_book([save(book)]).loans
    reading = read_book([save(book)], None, LENIENT, Checks(suite, project / "uncommitted/validations"))
    old = whole.filter(pl.col("issue_date") < pl.date(2022, 6, 1))["loan_id"].to_list()
    assert 0 < len(old) == whole.height - reading.loans.height
    assert reading.quarantine["loan_id", "reason"].rows() == [(it, "it fails your expectation: Recent") for it in old]
    store = opened(project).validation_results_store
    assert sorted(store.get(key).success for key in store.list_keys()) == [False, True]


@pytest.mark.parametrize("expectation", [SMALL, SHORT, RICH | {"meta": {"on_failure": "stop"}}])
def test_an_expectation_stops_the_run_if_it_names_no_rows_or_is_asked_to(book, save, expectation):
    with pytest.raises(InputError, match=r"Your expectation .* fails.*found: \d.*gx/expectations/loans.json"):
        checked([save(book)], expectation)


def test_the_manuals_expectations_have_the_effects_that_it_gives(project, listings, save, monkeypatch):
    monkeypatch.chdir(project.parent)
    exec(*blocks(ROOT / "docs/validation.md", "python"), {})
    results = read_book([save(listings)], checks=Checks(read_suite(project, "listings"))).summary["checks"]
    assert [result["effect"] for result in results] == ["quarantine", "stop", "stop", "note"]


def test_a_warning_is_only_noted_and_mostly_is_honoured(book, save):
    tolerant = RICH | {"kwargs": RICH["kwargs"] | {"mostly": 0.1}}
    reading = checked([save(book)], SMALL | {"severity": "warning"}, RICH | {"severity": "info"}, tolerant)
    assert reading.quarantine.is_empty()
    assert [result["passed"] for result in reading.summary["checks"]] == [False, False, True]


def test_a_set_of_dates_is_compared_as_dates(book, save):
    days = read_book([save(book)]).loans["issue_date"]
    barred = {"type": "expect_column_values_to_not_be_in_set", "kwargs": {"column": "issue_date"}}
    barred["kwargs"]["value_set"] = [str(days[0])]
    assert checked([save(book)], barred).quarantine.height == (days == days[0]).sum()


def test_the_users_expectations_see_each_loan_once(book, save):
    unique = {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "loan_id"}}
    assert checked([save(book, "a.csv"), save(book, "b.csv")], unique).loans.height == book.height


def test_bids_are_held_to_their_suite(save, tmp_path):
    path = save("loan_id,investor_id,amount\n,a,25\n1,,25\n1,b,\n1,c,-25\n1,d,0\n" + "1,e,900\n" * 300 + "1,a,25\n")
    modest = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "amount", "max_value": 500}}
    reading = read_bids([path], LENIENT, Checks(Suite("bids", [modest]), tmp_path))
    assert reading.bids.rows() == [("1", "a", 25)]
    assert reading.quarantine["reason"].head(4).to_list() == [rule.reason for rule in BID_RULES]
    assert [reading.summary[name] for name in ("rows_read", "rows_quarantined", "lines_skipped")] == [306, 304, 1]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"type": "expect_miracles"}, SettingsError, "is no valid expectation"),
        ({"kwargs": {"column": "amount", "least": 1}}, SettingsError, "is no valid expectation.*least"),
        ({"kwargs": {"column": "anual_income", "min_value": 1}}, InputError, "Did you mean annual_income?"),
        ({"kwargs": {"column": "grade", "min_value": 1}}, SettingsError, "cannot be checked"),
        ({"severity": "fatal"}, SettingsError, "Must be one of"),
        ({"kwargs": {"column": "amount", "min_value": {"$PARAMETER": "x"}}}, SettingsError, "cannot be run"),
        ({"meta": {"on_failure": "halt"}}, SettingsError, "Write stop or quarantine"),
    ],
)
def test_a_mistaken_expectation_is_named(book, save, caplog, change, error, message):
    with pytest.raises(error, match=f"gx/expectations/loans.json.*{message}"):
        checked([save(book)], RICH | change)
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize("text", ["{", "[]", '{"expectations": [{"type": "x"}]}'])
def test_a_damaged_suite_is_named_and_left_alone(project, text):
    (project / "expectations/bids.json").write_text(text)
    with pytest.raises(SettingsError, match=r"bids\.json.*Mend it"):
        provide_suites(project)
    assert (project / "expectations/bids.json").read_text() == text


def test_a_new_release_replaces_its_rules_and_keeps_what_the_user_added_or_edited(project, monkeypatch):
    suite = opened(project).suites.get("loans")
    suite.add_expectation(expect.ExpectColumnValuesToNotBeNull(column="grade"))
    rate = next(it for it in suite.expectations if getattr(it, "max_value", None) == 3)
    rate.max_value = 0.3
    rate.save()

    monkeypatch.setitem(suites.RULES_OF, "loans", RULES[5:])
    provide_suites(project)
    *ours, edited, added = opened(project).suites.get("loans").expectations
    assert [it.description for it in ours] == [f"{suites.OUR_WORDS}{rule.reason}." for rule in RULES[5:]]
    assert (edited.max_value, edited.description, added.column) == (0.3, None, "grade")
    written = (project / "expectations/loans.json").stat().st_mtime_ns
    provide_suites(project)
    assert (project / "expectations/loans.json").stat().st_mtime_ns == written


def test_without_expectations_of_the_users_the_library_is_not_loaded(project, listings, save):
    script = """
import sys, pathlib
from lendfolio.reading import read_book
from lendfolio.validation import Checks, read_suite
read_book([sys.argv[2]], checks=Checks(read_suite(pathlib.Path(sys.argv[1]), "listings")))
sys.exit("great_expectations" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, project, save(listings)], check=True)
