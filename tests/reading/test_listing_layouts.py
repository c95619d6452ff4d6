import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

EXTENDS = {"extends": "lending_club"}
TERMS = {"amount": "funded_amnt", "term_months": "term", "interest_rate": "int_rate"}
BY_HAND = {"columns": TERMS | {"issue_date": "issue_d", "status": "loan_status", "paid": "total_pymnt"}}
IN_YEARS = EXTENDS | {"columns": {"term_months": {"column": "term", "unit": "years"}}, "decimal_mark": "comma"}


@pytest.mark.parametrize("mapping", [EXTENDS, BY_HAND, IN_YEARS, {"extends": "prosper"}])
def test_a_books_mapping_is_not_forced_on_a_platforms_listings(listings, loans_of, mapping):
    assert_frame_equal(loans_of(listings, mapping), loans_of(listings))


@pytest.mark.parametrize("name", ["listings_2017.csv", "listings_2015_api.json"])
def test_nor_on_real_ones(real_data, loans_of, name):
    path = real_data / "lendingclub" / name
    assert_frame_equal(loans_of(path, EXTENDS), loans_of(path))


def test_its_features_and_changes_reach_them(loans_of):
    loan = {"id": 8, "loanAmount": 5000.0, "fundedAmount": 1200.0, "term": 36, "intRate": 7.89, "empLength": 30}
    loan |= {"inqFi": 2, "ficoRangeLow": 700, "ficoRangeHigh": 704, "homeOwnership": "RENT", "annualInc": 50_000}
    columns = {"credit_score": "fico_range_high", "home_ownership": "", "annual_income": "Income"}
    columns |= {"employment_years": {"column": "emp_length", "unit": "years"}}
    mapping = EXTENDS | {"columns": columns, "features": {"inq_fi": "number"}}
    loans = loans_of(json.dumps({"asOfDate": "2015-02-26T14:37:59.623-08:00", "loans": [loan]}), mapping)
    expected = {"available": 3800, "extra_inq_fi": 2, "credit_score": 704, "annual_income": 50_000}
    assert loans[[*expected, "employment_years"]].to_dicts() == [expected | {"employment_years": 2}]
    assert "home_ownership" not in loans


def test_a_lenders_own_listings_keep_its_units_though_the_names_are_a_platforms(loans_of):
    mapping = EXTENDS | {"columns": IN_YEARS["columns"]}
    listings = pl.DataFrame({"loan_amnt": [900], "term": [3], "int_rate": [9.5]})
    assert loans_of(listings, mapping)["term_months"].to_list() == [36]
