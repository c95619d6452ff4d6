import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import lendfolio
from lendfolio.cli.main import cli
from lendfolio.errors import SettingsError
from lendfolio.loans.selection import matching
from lendfolio.loans.selection.known import CATEGORIES
from lendfolio.reading import read_loans
from lendfolio.simulator import applicants

LOANS = pl.DataFrame(
    {
        "loan_id": ["1", "2", "3", "4"],
        "amount": [1000.0, 12500.0, 30000.0, None],
        "annual_income": [40000.0, 60000.0, 0.0, None],
        "term_months": [36, 60, 36, None],
        "interest_rate": [0.07, 13.56 / 100, 0.25, None],
        "debt_to_income": [0.1, 0.35, 1.2, None],
        "credit_score": [590.0, 650.0, 720.0, float("nan")],
        "issue_date": [date(2016, 5, 1), date(2017, 12, 15), date(2018, 1, 2), None],
        "grade": ["A", "B", "C", None],
        "sub_grade": ["A1", "B5", "C2", None],
        "state": ["CA", "NY", "OR", None],
        "status": ["current", "late", "repaid", None],
        "purpose": ["credit_card", "small_business", "car", None],
        "extra_channel": ["web", "branch", "web", None],
        "flags": ["", "outside the history", None, ""],
        "outside_history": [False, True, False, None],
    }
)


def met(condition, loans=LOANS, **options):
    return "".join(loans.filter(matching(loans, condition, "portfolio.where", **options))["loan_id"])


UNDERSTOOD = {
    "annual_income > 50k": "2",
    "(annual_income > 50K)": "2",
    "annual_income > 50,000": "2",
    "annual_income > $50000": "2",
    "grade = 'B' AND (annual_income > $50,000.50)": "2",
    "annual_income > 50_000": "2",
    "annual_income > 5e4": "2",
    "annual_income > '50000'": "2",
    "amount BETWEEN 1,000 AND 12.5k": "12",
    "credit_score IN (650,720)": "23",
    "interest_rate > 20%": "3",
    "interest_rate = 13.56% AND amount > 0": "2",
    "interest_rate <= 0.1356": "12",
    "interest_rate * 100 > 12": "23",
    "debt_to_income < 1.5": "123",
    "debt_to_income < 300%": "123",
    "1 = 1": "1234",
    "issue_date > 2017-12-15": "3",
    "issue_date >= '2017-12-15'": "23",
    'issue_date = "2017-12-15"': "2",
    "issue_date = 12/15/2017": "2",
    "issue_date = 15.12.2017": "2",
    "issue_date = 15-Dec-2017": "2",
    "issue_date = 'December 15, 2017'": "2",
    "issue_date = 20171215": "2",
    "issue_date = DATE '2017-12-15'": "2",
    "issue_date = 'Dec-2017'": "2",
    "issue_date > 2017": "3",
    "issue_date >= 2017": "23",
    "issue_date > 2017-12": "3",
    "1 + interest_rate > 1.1": "23",
    "issue_date <= '2017-12'": "12",
    "issue_date BETWEEN 2016 AND 2017": "12",
    "year(issue_date) = 2017 AND extract(month FROM issue_date) = 12 AND date_part('day', issue_date) = 15": "2",
    "issue_date + INTERVAL '1 month' > '2018-01-15'": "3",
    "issue_date - '2017-12-15' > 10": "3",
    "state NOT IN ('ca')": "23",
    "state NOT IN ('ND')": "123",
    "grade <> 'G'": "123",
    "purpose = 'Credit Card'": "1",
    "grade = 'a'": "1",
    'grade = "A"': "1",
    "\"grade\" = 'A'": "1",
    "state IN (CA, ny)": "12",
    "status = current": "1",
    "grade <= 'b'": "12",
    "sub_grade < 'C'": "12",
    "grade BETWEEN 'b' AND 'g'": "23",
    "extra_channel <> unchecked('Broker')": "123",
    "extra_channel <> unchecked('Web')": "2",
    "loan_id NOT IN (1, '2', 'gone')": "34",
    "CAST(loan_id AS INT) > 2": "34",
    "Grade == 'A' && ANNUAL_INCOME != 0": "1",
    "600 < credit_score < 700": "2",
    "720 >= credit_score > 600": "23",
    "credit_score > 600": "23",
    "amount = NULL": "4",
    "amount != NULL": "123",
    "credit_score IS NULL": "4",
    "state IS NOT NULL": "123",
    "state IS NOT 'ca'": "23",
    "term_months <> 12": "123",
    "state IS DISTINCT FROM 'ca'": "234",
    "NOT amount > 2000": "1",
    "NOT (grade = 'A' OR amount > 20000)": "2",
    "amount NOT BETWEEN 2000 AND 20000": "13",
    "purpose LIKE 'Credit C%'": "1",
    "purpose NOT LIKE '%business%'": "13",
    "purpose NOT LIKE 'wed%'": "123",
    "purpose ~ '^c' AND starts_with(sub_grade, 'c')": "3",
    "flags = ''": "134",
    "flags IS NULL": "134",
    "flags NOT LIKE '%outside%'": "134",
    "NOT outside_history": "13",
    "outside_history = TRUE": "2",
    "outside_history IS NOT TRUE": "134",
    "WHERE grade = 'A';": "1",
    "amount / annual_income > 0.2": "23",
    "annual_income / annual_income > 0": "12",
    "term_months % 36 = 0": "13",
    "lower(state) = 'ca' OR upper(purpose) = 'CAR'": "13",
    "lower(state) <> 'nd'": "123",
    "left(sub_grade, 1) = 'b' AND substr(sub_grade, 2, 1) = '5' AND concat(grade, state) = 'BNY'": "2",
    "coalesce(debt_to_income, 99) > 1": "34",
    "coalesce(state, 'none') = 'none'": "4",
    "round(interest_rate, 2) = 0.14 AND abs(-amount) > 1": "2",
    "log10(amount) = 3": "1",
    "nullif(annual_income, 0) < 50k": "1",
    "CASE grade WHEN 'a' THEN 500 ELSE 20000 END < amount": "13",
}


@pytest.mark.parametrize(("condition", "expected"), UNDERSTOOD.items())
def test_a_condition_means_what_its_writer_meant(condition, expected):
    assert met(condition) == expected


# The condition, the part of it that is at fault, the remedy that the message prints, and the rows that then match.
@pytest.mark.parametrize(
    ("condition", "fault", "remedy", "expected"),
    [
        ("interest_rate > 12", "12", "12%", "23"),
        ("interest_rate > 12", "12", "0.12", "23"),
        ("debt_to_income < 30", "30", "30%", "1"),
        ("30 > coalesce(debt_to_income, 0)", "30", "0.3", "14"),
        ("interest_rate BETWEEN 0.05 AND 15", "15", "15%", "12"),
        ("annual_income > 50.000", "50.000", "50000", "2"),
        ("amount IN (12,500)", "12,500", "12500", "2"),
        ("issue_date > 01/02/2018", "01/02/2018", "'2018-01-02'", ""),
        ("state NOT IN ('California')", "'California'", "'CA'", "23"),
        ("state <> 'Maine'", "'Maine'", "'ME'", "123"),
        ("lower(state) <> 'new york'", "'new york'", "'ny'", "13"),
        ("purpose <> 'smal_business'", "'smal_business'", "'small_business'", "13"),
        ("purpose <> business", "business", "'small_business'", "13"),
        ("extra_channel <> 'broker'", "'broker'", "unchecked('broker')", "123"),
        ("purpose NOT LIKE 'farm%'", "'farm%'", "unchecked('farm%')", "123"),
        ("anual_income > 50000", "anual_income", "annual_income", "2"),
        ("income > 50000", "income", "annual_income", "2"),
        ("term_months <> 63", "63", "unchecked(63)", "123"),
        ("loan_id > 2", "loan_id", "CAST(loan_id AS FLOAT)", "34"),
        ("amount BETWEEN 20000 AND 2000", "BETWEEN 20000 AND 2000", "BETWEEN 2000 AND 20000", "2"),
        ("credit_score = 600-700", "= 600-700", "BETWEEN 600 AND 700", "2"),
        ("state <> 'CA' OR state <> 'NY'", "state <> 'CA' OR state <> 'NY'", "state NOT IN ('CA', 'NY')", "3"),
        ("grade = 'A' || grade = 'B'", "||", "OR", "12"),
    ],
)
def test_a_refusal_prints_a_remedy_that_works(condition, fault, remedy, expected):
    with pytest.raises(SettingsError, match=r"^portfolio\.where.*" + re.escape(remedy)):
        met(condition)
    assert met(condition.replace(fault, remedy)) == expected


REFUSED = {
    "annual_income > 1.5m": "1.5m is not a number",
    "annual_income > 50 000": "cannot be read at '000'",
    "annual_income > '50k'": "'50k' is not",
    "annual_income > 20%": "not a fraction",
    "interest_rate > 0,125": "cannot be read at ','",
    "amount > 2017-12-15": "'2017-12-15' is not",
    "issue_date > 2017-13-45": "not a date",
    "issue_date > 2017 - 12": "arithmetic",
    "issue_date - 30 > 2017": "INTERVAL",
    "interest_rate > debt_to_income + 5": "Write 5%",
    "issue_date > 12/15/17": "arithmetic",
    "state <> ('CA', 'NY')": "NOT IN",
    "issue_date > 5": "not a date",
    "year(issue_date) > '2017-12-15'": "is not",
    "term_months <> 5": "Write 60",
    "state NOT IN ('CA, NY')": "'CA, NY'",
    "state <> upper('cal')": "'CAL'",
    "state NOT IN ('CA', NULL)": "IS NULL",
    "state NOT IN (OR, IN)": "single quotes",
    "state NOT IN ()": "brackets",
    "state NOT IN 'CA'": "brackets",
    "state NOT IN ('CA' 'NY')": "'CANY'",
    "'state' <> 'CA'": "without quotes",
    "state <> ‘CA’": "curly",
    "state <> 'CA": "never closed",
    "grade = 'A' OR 'B'": "not a condition",
    "grade > 3": "is text",
    "sub_grade <= 'C'": "No row or known category",
    "mortgages > 0": "have no column mortgages",
    "600 < credit_score > 700": "both ways",
    "amount > 1 = 1": "TRUE or FALSE",
    "amount": "not a condition",
    " ": "empty",
    "amount > 5 please": "'please'",
    "(amount > 5 k)": "left over",
    "amount > 5; DROP TABLE loans": "one statement",
    "amount > 5 -- small AND grade = 'A'": "comment",
    "amount > /* 5 */ 6": "comment",
    "amount > (SELECT avg(amount) FROM loans)": "cannot hold a query",
    "loan_id IN (FROM loans)": "cannot",
    "amount > avg(amount)": "cannot be used",
    "loans.amount > 5": "cannot be used",
    "amount ^ 2 > 5": "cannot be used",
    "log(amount, 2) > 5": "cannot be used",
    "purpose ~ '('": "cannot be applied",
}


@pytest.mark.parametrize(("condition", "cause"), REFUSED.items())
def test_what_could_be_misread_is_refused_with_its_cause(condition, cause):
    with pytest.raises(SettingsError, match=re.escape(cause)):
        met(condition)


@pytest.mark.parametrize("form", ["loan_id IN (SELECT loan_id FROM read_csv('{}'))", "loan_id IN (read_csv('{}'))"])
def test_a_condition_cannot_read_a_file(tmp_path, form):
    LOANS.write_csv(tmp_path / "loans.csv")
    with pytest.raises(SettingsError, match="sees only the loans"):
        met(form.format(tmp_path / "loans.csv"))


def test_long_conditions_work_and_endless_ones_are_refused():
    assert met(f"loan_id IN ({', '.join(map(str, range(3, 5000)))})") == "34"
    assert met(" OR ".join(f"amount = {amount}" for amount in range(1001))) == "1"
    for condition in (
        "(" * 5000 + "amount > 1" + ")" * 5000,
        "NOT " * 5000 + "amount > 1",
        "amount" + " + 1" * 500 + " > 1",
        "nullif(" * 25 + "amount" + ", 1)" * 25 + " > 1",
        "amount > 1" + " " * 100_000,
    ):
        with pytest.raises(SettingsError, match=r"too deeply|Shorten"):
            met(condition)


def test_further_categories_can_be_made_known():
    assert met("extra_channel <> 'Broker'", known={"extra_channel": ["broker"]}) == "123"


def test_every_spelling_in_the_rows_is_ruled_out():
    assert met("state <> 'CA'", LOANS.with_columns(state=pl.Series(["CA", "ca", "Ca ", "NY"]))) == "4"


def test_ids_are_compared_exactly():
    assert (
        met("loan_id = 'aB' OR loan_id = 07", LOANS.with_columns(loan_id=pl.Series(["aB", "Ab", "7", "07"]))) == "aB07"
    )


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["A", "B", "C"])])
def test_a_categorical_column_is_text(dtype):
    assert met("grade NOT IN ('a', 'G')", LOANS.cast({"grade": dtype})) == "23"


def test_the_built_in_categories_do_not_vouch_for_a_column_with_other_words():
    with pytest.raises(SettingsError, match="Choose from 'A1', 'B5', 'C2'"):
        met("grade <> 'C'", LOANS.with_columns(grade="sub_grade"))


def test_an_empty_table_or_a_blank_column_refuses_no_value():
    assert met("extra_channel <> 'broker' AND mortgages > 0", LOANS.clear()) == ""
    assert met("extra_channel <> 'broker' OR grade > 'A' OR purpose LIKE 'car'", LOANS.tail(1)) == ""
    assert met("grade <> 'G' OR amount > 1", LOANS.with_columns(grade=None)) == "123"


def test_the_known_categories_cover_the_mappings_and_the_simulator():
    produced = [("purpose", applicants.PURPOSES), ("state", applicants.STATES), ("sub_grade", applicants.SUB_GRADES)]
    for path in (Path(lendfolio.__file__).parent / "reading" / "platforms").glob("*.yaml"):
        for name, sources in yaml.safe_load(path.read_text())["columns"].items():
            for source in sources if isinstance(sources, list) else [sources]:
                if name in CATEGORIES and isinstance(source, dict):
                    produced.append((name, source.get("values", {}).values()))
    for name, values in produced:
        assert set(values) <= set(CATEGORIES[name]), name
    _check_known(applicants.draw_applicants(2000, np.random.default_rng(0)))


@pytest.mark.parametrize(
    "name",
    ["lendingclub/loans_2012_2018_sample.csv.gz", "lendingclub/listings_2017.csv", "prosper/loans_sample.csv.gz"],
)
def test_the_known_categories_cover_the_public_files(real_data, name):
    _check_known(read_loans(real_data / name).loans)


def _check_known(loans):
    for name in CATEGORIES.keys() & loans.columns:
        assert set(loans[name].drop_nulls()) <= set(CATEGORIES[name]), name


NUMBERS = st.recursive(
    st.sampled_from(["amount", "credit_score", "-2.0", "0.5", "3.0"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
        st.builds("{} / 4.0".format, inner),
        st.builds("abs({})".format, inner),
        st.builds("coalesce({}, {})".format, inner, inner),
    ),
    max_leaves=4,
)
SIGNS = st.sampled_from(["=", "==", "<>", "!=", "<", "<=", ">", ">="])
NOT, GRADES = st.sampled_from(["", "NOT"]), st.sampled_from("ABCG")
DAYS = st.dates(date(2017, 12, 30), date(2018, 1, 2))
CONDITIONS = st.recursive(
    st.one_of(
        st.builds("{} {} {}".format, NUMBERS, SIGNS, NUMBERS),
        st.builds("{} {} BETWEEN -1 AND 2".format, NUMBERS, NOT),
        st.builds("amount {} IN (0, 3, credit_score)".format, NOT),
        st.builds("{} IS {} NULL".format, st.sampled_from(["amount", "grade", "issue_date"]), NOT),
        st.builds("grade {} '{}'".format, SIGNS, GRADES),
        st.builds("grade {} IN ('{}', '{}')".format, NOT, GRADES, GRADES),
        st.builds("grade {} LIKE '{}'".format, NOT, st.sampled_from(["a%", "_", "%B"])),
        st.builds("issue_date {} '{}'".format, SIGNS, DAYS),
    ),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(["AND", "OR"]), inner),
        st.builds("{} ({})".format, NOT, inner),
        st.builds("NOT {}".format, inner),
    ),
    max_leaves=6,
)
CELLS = st.none() | st.integers(-3, 3).map(float)


@settings(max_examples=400)
@given(CONDITIONS, st.lists(st.tuples(CELLS, CELLS, st.none() | GRADES, st.none() | DAYS), min_size=1, max_size=8))
def test_plain_sql_selects_the_rows_that_sqlite_does(condition, rows):
    schema = {"amount": pl.Float64, "credit_score": pl.Float64, "grade": pl.String, "issue_date": pl.Date}
    loans = pl.DataFrame(rows, schema, orient="row")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE loans ({', '.join(schema)})")
        database.executemany("INSERT INTO loans VALUES (?, ?, ?, ?)", loans.cast({pl.Date: pl.String}).rows())
        expected = [bool(meets) for (meets,) in database.execute(f"SELECT {condition} FROM loans ORDER BY rowid")]
    try:
        found = matching(loans, condition, "portfolio.where").to_list()
    except SettingsError as error:
        found = expected if "To rule out both" in str(error) else str(error)
    assert found == expected


def test_sqlglot_is_loaded_only_for_a_condition():
    code = "import sys, lendfolio.account.user_files; sys.exit('sqlglot' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def invest(tmp_path):
    (tmp_path / "scores.csv").write_text(
        "loan_id,expected_return,risk,available,Annual Income,issue_date,state,fico,channel,amount,card_utilisation\n"
        'a,0.07,0.1,500,"$40,000",2017-12-01,ca,650,Web,1000,35\n'
        'b,0.07,0.1,500,"$60,000",2018-01-01,NY,1000,Branch,2000,70\n'
    )

    def run(where):
        orders = tmp_path / "orders.csv"
        options = ["--budget", "100", "--max-per-loan", "100", "--where", where, "-o", str(orders)]
        result = CliRunner().invoke(cli, ["invest", "--scores", str(tmp_path / "scores.csv"), *options])
        return pl.read_csv(orders).select("loan_id", "amount").rows() if orders.exists() else str(result.exception)

    return run


@pytest.mark.parametrize(
    "where",
    [
        "annual_income > 50k",
        "issue_date > 2017-12-15",
        "State <> 'CA'",
        "FICO > 700",
        "channel = branch",
        "amount > 1k",
    ],
)
def test_invest_filters_on_any_column_of_a_scores_file(invest, where):
    assert invest(where) == [("b", 100)]


def test_invest_refuses_to_filter_on_bare_percentages(invest):
    assert "card_utilisation looks like percentages" in invest("card_utilisation > 50%")
