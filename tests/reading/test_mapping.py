import re
import shlex
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import yaml
from click.testing import CliRunner
from polars.testing import assert_frame_equal

from lendfolio.cli.inspect import inspect
from lendfolio.errors import InputError, SettingsError
from lendfolio.loans.features import FEATURES
from lendfolio.reading.mapping import STANDARD, Assumptions, Mapping, Source

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "examples" / "harbour.csv"
COLUMNS = {"issue_date": "Start", "amount": "Sum lent", "term_months": "Term", "interest_rate": "Rate", "status": "End"}
STATUSES = {"repaid": "No", "defaulted": "Yes"}
TWO_DATE_FORMS = {"date_format": "%y%m%d", "days_since": "1960-01-01"}
OUTCOMES_ONLY = "Start,Sum lent,Term,Rate,End\n2020-01-15,1000,12,12%,No\n2020-01-15,1000,10,0%,Yes\n"


@pytest.fixture
def harbour():
    return yaml.safe_load(EXAMPLE.with_suffix(".yaml").read_text())


@pytest.fixture(scope="module")
def page():
    return (ROOT / "docs" / "your-data.md").read_text(encoding="utf-8")


def test_the_worked_example_prints_what_the_docs_show(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert f"```yaml\n{EXAMPLE.with_suffix('.yaml').read_text()}```" in page
    command, shown = re.search(r"```console\n\$ lendfolio inspect (.*?)\n(.*?)```", page, re.DOTALL).groups()
    assert CliRunner().invoke(inspect, shlex.split(command)).output == shown


def test_the_docs_name_every_column_and_key(page):
    names = [*STANDARD, *FEATURES, *Mapping.model_fields, *Source.model_fields, *Assumptions.model_fields]
    assert [name for name in names if not re.search(rf"`(assume\.)?{name}`", page)] == []


def test_the_worked_example_means_what_it_says(loans_of, harbour):
    loans = loans_of(EXAMPLE, harbour)
    expected = {"loan_id": "00102", "issue_date": date(2022, 3, 3), "amount": 5000, "term_months": 36}
    expected |= {"interest_rate": 0.135, "status": "defaulted", "paid": 1357.44, "recoveries": 400}
    expected |= {"annual_income": 25_800, "extra_channel": "online", "extra_dependants": 0}
    assert loans[list(expected)].row(1, named=True) == expected
    assert [name for name in loans.columns if name.startswith("extra_")] == ["extra_channel", "extra_dependants"]


def test_the_same_mapping_reads_the_lenders_listings(loans_of, harbour):
    text = "Contract;Principal;Years;Rate;Band;Monthly income;Channel;Dependants\n9;800,50;2;7,9;A;900;Online;\n"
    assert loans_of(text, harbour)["status", "available", "extra_dependants"].rows() == [("listed", 800.5, None)]


def test_a_column_that_the_mapping_names_must_be_there(loans_of, harbour):
    harbour["columns"]["recoveries"] = "Recoverd"
    with pytest.raises(InputError, match="lacks 'Recoverd'"):
        loans_of(EXAMPLE, harbour)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"colums": {}}, "colums"),
        ({"columns": COLUMNS | {"anual_income": "Income"}}, "Did you mean annual_income"),
        ({"columns": {"amount": "Principal"}}, "must name issue_date"),
        ({"statuses": {"repaid": "Closed", "defaulted": "closed"}}, "listed twice"),
        ({"features": {"Collected": "number"}}, "also reads it as an outcome"),
        ({"features": {"DaysPastDue": "number"}}, "looks like an outcome"),
        ({"features": {"Gender": "category"}, "confirmed_features": "Gender"}, "never enter"),
        ({"features": {"Post code": "category"}}, "never enter"),
        ({"columns": COLUMNS | {"amount": {"column": "A", "date_format": "%y"}}}, "amount is no date"),
        ({"columns": COLUMNS | {"closed_date": {"column": "A", **TWO_DATE_FORMS}}}, "has both"),
        ({"columns": COLUMNS | {"grade": {"column": "A", "unless": {"B": "x"}}}}, "one more source"),
        ({"columns": {"amount": "A"}, "features": {"Sex": "category"}}, "must name issue_date.*'Sex' cannot"),
        ({"extends": "zopa"}, "takes one of"),
    ],
)
def test_a_bad_mapping_is_refused_with_the_cause(read, harbour, change, cause):
    with pytest.raises(SettingsError, match=cause):
        read(EXAMPLE, harbour | change)


def test_a_mapping_can_extend_a_platform(book, clean, loans_of):
    loans = loans_of(book.with_columns(inq_fi=2), {"extends": "lending_club", "features": {"inq_fi": "number"}})
    assert_frame_equal(loans, clean.with_columns(extra_inq_fi=2.0))


def test_fractions_under_a_unit_of_percent_are_refused(book, read):
    in_fractions = book.with_columns(pl.col("int_rate").cast(pl.Float64) / 100)
    mapping = {"extends": "lending_club", "columns": {"interest_rate": {"column": "int_rate", "unit": "percent"}}}
    with pytest.raises(InputError, match="look like fractions"):
        read(in_fractions, mapping)


def test_a_book_without_payments_follows_its_assumptions(read):
    assume = {"recovery_rate": 0.25, "share_of_term_before_default": 0.4, "share_repaid_early": 0}
    mapping = {"columns": COLUMNS, "statuses": STATUSES, "assume": assume}
    repaid, defaulted = read(OUTCOMES_ONLY, mapping, snapshot_date=date(2022, 1, 1)).loans.to_dicts()
    # Twelve payments of 88.8488; and some of 100, then a quarter of what is left.
    assert (repaid["paid"], repaid["recoveries"], repaid["last_payment_date"]) == (1066.19, 0, date(2021, 1, 15))
    assert defaulted["paid"] in range(0, 1000, 100)
    assert defaulted["recoveries"] == (1000 - defaulted["paid"]) / 4


def test_last_payment_dates_follow_from_the_payments(book, clean, loans_of):
    loans = loans_of(book.drop("last_pymnt_d"), snapshot_date=clean["snapshot_date"][0])
    is_exact = clean["status"] != "late"  # a late loan's follows from its days late, here only a band
    assert loans["last_payment_date"].filter(is_exact).equals(clean["last_payment_date"].filter(is_exact))


def test_extra_columns_of_a_standard_file_are_typed_by_what_they_hold(loans_of):
    text = "amount,term_months,interest_rate,extra_rooms,extra_branch\n900,36,9%,2,01\n900,36,9%,3,02\n"
    assert loans_of(text)["extra_rooms", "extra_branch"].rows() == [(2.0, "01"), (3.0, "02")]
    with pytest.raises(InputError, match="'extra_gender' cannot be a feature"):
        loans_of(text.replace("branch", "gender"))
