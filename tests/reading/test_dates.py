from datetime import date

import polars as pl
import pytest

from lendfolio.errors import InputError, SettingsError

TERMS = {name: name for name in ("amount", "term_months", "interest_rate")}


@pytest.fixture
def dated(read):
    """Reads listings whose dates are these cells, with what the mapping states of them."""

    def reading(cells, first_credit=None, **stated):
        table = pl.DataFrame({"amount": "1000", "term_months": "36", "interest_rate": "0.1", "day": cells})
        columns = TERMS | {"issue_date": {"column": "day", **stated}}
        if first_credit:
            table, columns = table.with_columns(since=pl.lit(first_credit)), columns | {"first_credit_date": "since"}
        return read(table, {"kind": "listings", "columns": columns})

    return reading


@pytest.mark.parametrize(
    ("cell", "stated", "day"),
    [
        ("930705", {"date_format": "%y%m%d"}, date(1993, 7, 5)),
        ("50705", {"date_format": "%y%m%d"}, date(2005, 7, 5)),
        ("705.0", {"date_format": "%y%m%d"}, date(2000, 7, 5)),
        ("1112020", {"date_format": "%d%m%Y"}, date(2020, 11, 1)),
        ("30APR2001", {"date_format": "%d%b%Y"}, date(2001, 4, 30)),
        ("01/02/2024 10:30", {"date_format": "%d/%m/%Y"}, date(2024, 2, 1)),
        ("2024-02-01 00:00:00", {"date_format": "%d/%m/%Y"}, date(2024, 2, 1)),
        ("2024-01-02", {"date_format": "%Y-%d-%m"}, date(2024, 2, 1)),
        ("15095", {"days_since": date(1960, 1, 1)}, date(2001, 4, 30)),
        ("15095.75", {"days_since": date(1960, 1, 1)}, date(2001, 4, 30)),
        ("15,095", {"days_since": date(1960, 1, 1)}, date(2001, 4, 30)),
        ("2012", {"days_since": date(2010, 1, 1)}, date(2015, 7, 6)),
        ("45323", {}, date(2024, 2, 1)),
        ("1706745600", {}, date(2024, 2, 1)),
        ("202402", {}, date(2024, 2, 1)),
    ],
)
def test_a_date_is_read_in_its_form(dated, cell, stated, day):
    assert dated([cell], **stated).loans["issue_date"].item() == day


@pytest.mark.parametrize(
    "cells",
    [
        ["930705", "930711"],
        ["15095", "15978"],
        ["190705", "190711"],
        ["17", "300"],
        [f"4{month:02}15" for month in range(1, 13)],
    ],
)
def test_numbers_that_are_no_usual_dates_ask_for_their_form(dated, cells):
    with pytest.raises(InputError, match=r"column 'day'.*date_format.*days_since"):
        dated(cells)


@pytest.mark.parametrize("stated", [{}, {"date_format": "%Y"}])
def test_years_are_too_coarse_for_an_issue_date(dated, stated):
    with pytest.raises(InputError, match=r"column 'day' holds only years.*too coarse for an issue date"):
        dated(["2012", "2013"], **stated)


def test_one_bare_year_costs_only_its_row(dated):
    assert dated(["2012-03-01", "2012", "2012-04-01"]).quarantine["source_row"].to_list() == [3]


def test_a_year_is_enough_for_a_first_credit_line(dated):
    assert dated(["2012-03-01"], first_credit="2002").loans["credit_history_months"].item() == 122


def test_a_format_that_does_not_fit_is_named(dated):
    with pytest.raises(InputError, match="'05/07/1993', which does not fit date_format: '%y%m%d'"):
        dated(["05/07/1993"], date_format="%y%m%d")


@pytest.mark.parametrize("date_format", ["%d%d", "%Q"])
def test_what_is_no_format_is_refused(dated, date_format):
    with pytest.raises(SettingsError, match="date_format"):
        dated(["930705"], date_format=date_format)
