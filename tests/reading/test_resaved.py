"""A file saved in ordinary ways gives the same loans as a clean one, or says why it cannot."""

import csv
import io
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from lendfolio.errors import InputError
from lendfolio.reading import containers, spelling

MONEY = ("loan_amnt", "funded_amnt", "annual_inc", "total_pymnt", "recoveries", "revol_bal")
DATES = ("issue_d", "last_pymnt_d", "earliest_cr_line")
DATE_STYLES = {
    "as published": lambda day: f"{day:%b-%Y}",
    "ISO": date.isoformat,
    "with a time": lambda day: f"{day} 00:00:00",
    "short year": lambda day: f"{day:%b-%y}",
    "year first": lambda day: f"{day.year % 100}-{day:%b}",
    "American": lambda day: f"{day.month}/{day.day}/{day.year}",
    "German": lambda day: f"{day:%d.%m.%Y}",
    "in words": lambda day: f"{day:%B} {day.day}, {day.year}",
    "serial": lambda day: str((day - date(1899, 12, 30)).days),
}
MONEY_STYLES = ("{:.2f}", "{:,.2f}", "${:,.2f}", "{:,.2f} €", "USD {:.2f}")
RATE_STYLES = (lambda rate: f"{rate}%", lambda rate: f" {rate} %", str, lambda rate: f"{rate / 100:.4f}")
ways = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "decimal_comma": st.booleans(),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "line_end": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "case": st.sampled_from([str, str.upper, str.lower, str.title]),
        "padding": st.sampled_from(["", " ", "\xa0"]),
        "dates": st.sampled_from(sorted(DATE_STYLES)),
        "money": st.sampled_from(MONEY_STYLES),
        "rate": st.sampled_from(RATE_STYLES),
        "title": st.booleans(),
        "total": st.booleans(),
        "empty_row": st.none() | st.integers(0, 120),
        "note": st.sampled_from(["", "Café", 'Said "soon",\nthen left; twice']),
        "order": st.randoms(use_true_random=False),
        "block_bytes": st.sampled_from([9_000, 2**20]),
    }
)


def resaved(book, way):
    def cell(name, text):
        if text is None or name == "id":
            return text
        if name in DATES:
            return way["case"](DATE_STYLES[way["dates"]](datetime.strptime(text, "%b-%Y").date()))
        if name in MONEY:
            text = way["money"].format(float(text))
        if name == "int_rate":
            text = way["rate"](float(text))
        return way["padding"] + way["case"](text.translate({44: 46, 46: 44}) if way["decimal_comma"] else text)

    book = book.with_columns(desc=pl.lit(way["note"]))
    names = way["order"].sample(book.columns, book.width)
    rows = [[cell(name, row[name]) for name in names] for row in book.iter_rows(named=True)]
    if way["empty_row"] is not None:
        rows.insert(way["empty_row"], [None] * len(names) if way["total"] else [])
    header = [way["case"](name) + way["padding"] for name in names]
    rows = [["Loans to date"], []] * way["title"] + [header, *rows] + [["Total amount funded: 1"]] * way["total"]
    text = io.StringIO()
    csv.writer(text, delimiter=way["separator"], lineterminator=way["line_end"], quoting=way["quoting"]).writerows(rows)
    return text.getvalue().encode(way["encoding"])


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ways)
def test_any_mix_of_ordinary_ways_to_save_gives_the_same_loans(book, clean, loans_of, monkeypatch, way):
    monkeypatch.setattr(containers, "BLOCK_BYTES", way["block_bytes"])
    assert_frame_equal(loans_of(resaved(book, way)), clean)


@given(st.integers(-(10**11), 10**11), st.sampled_from(MONEY_STYLES), st.booleans())
def test_money_survives_its_formatting(cents, style, decimal_comma):
    text = style.format(cents / 100).lower()
    text, mark = (text.translate({44: 46, 46: 44}), "comma") if decimal_comma else (text, "point")
    assert spelling.number(text, mark) == cents / 100


def test_the_clean_file_gives_the_loans_that_were_written(market, clean):
    written = market.book()
    compared = [name for name in clean.columns if name in written and name not in ("days_late", "listed_date")]
    assert len(compared) > 30
    assert_frame_equal(clean[compared], written[compared], abs_tol=1e-4)


def test_a_credit_line_of_jan_62_is_from_1962(book, loans_of, edited):
    loan = loans_of(edited(book, 0, earliest_cr_line="Jan-62")).row(0, named=True)
    assert loan["credit_history_months"] == 12 * (loan["issue_date"].year - 1962) + loan["issue_date"].month - 1


def test_a_line_break_inside_a_category_is_a_space(book, loans_of, edited):
    assert loans_of(edited(book, 0, purpose="small\nbusiness"))["purpose"][0] == "small_business"


def test_a_space_after_each_separator_does_not_hide_the_quotes(book, clean, loans_of):
    rows = [book.columns, *book.fill_null("").rows()]
    assert_frame_equal(loans_of("".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in rows)), clean)


@pytest.mark.usefixtures("small_blocks")
def test_a_bare_quote_inside_a_cell_loses_no_row(book, clean, loans_of, edited):
    text = edited(book.with_columns(desc=pl.lit("tv")), 50, desc='a 40" tv').write_csv(quote_style="never")
    assert_frame_equal(loans_of(text), clean)


def test_another_encoding_can_be_named(book, loans_of, edited):
    content = edited(book, 0, purpose="půjčka").write_csv().encode("cp1250")
    assert loans_of(content, encoding="cp1250")["purpose"][0] == "půjčka"


def test_a_category_in_a_wrong_encoding_is_refused_not_garbled(book, read, edited):
    content = edited(book, 0, purpose="café").write_csv().encode("cp1252")
    assert "data.encoding" in read(content, encoding="utf_8").quarantine["reason"].item()


def test_ids_stay_text(book, loans_of):
    ids = ["007", "7", "1e3", "12345678901234567890123", "1.50", "NA"]
    assert loans_of(book.head(6).with_columns(id=pl.Series(ids)))["loan_id"].to_list() == ids


def test_an_id_that_a_spreadsheet_rounded_is_refused(book, read, edited):
    assert read(edited(book, 0, id="1.23457E+11")).quarantine["reason"].to_list() == [
        "id '1.23457E+11' is not an intact id"
    ]


def offers(**columns):
    return pl.DataFrame({"amount": "1000", "term_months": "36", "interest_rate": "0.1"} | columns)


@pytest.mark.usefixtures("small_blocks")
def test_one_date_at_the_end_decides_the_order_of_all(loans_of):
    dates = loans_of(offers(issue_date=["01/02/2024"] * 400 + ["13/02/2024"]))["issue_date"]
    assert dates.unique().sort().to_list() == [date(2024, 2, 1), date(2024, 2, 13)]


@pytest.mark.parametrize(
    ("column", "cells", "setting", "first"),
    [
        ("issue_date", ["01/02/2024", "03/04/2024"], {"date_order": "day_first"}, date(2024, 2, 1)),
        ("issue_date", ["01/02/2024", "03/04/2024"], {"date_order": "month_first"}, date(2024, 1, 2)),
        ("amount", ["1.234", "5.678"], {"decimal_mark": "comma"}, 1234),
        ("interest_rate", ["1.5", "1.2"], {"rate_unit": "percent"}, 0.015),
    ],
)
def test_what_the_file_cannot_decide_is_asked(loans_of, column, cells, setting, first):
    table = offers(**{"interest_rate": "10%", column: cells})
    with pytest.raises(InputError, match=f"'{column}'.*data.{next(iter(setting))}"):
        loans_of(table)
    assert loans_of(table, **setting)[column][0] == first


@pytest.mark.parametrize("cells", [["$1,025", "$2,500"], ["1,025", "2,500", "25"], ["1.025", "2.500", "25"]])
def test_thousands_that_no_decimals_could_be_need_no_setting(loans_of, cells):
    assert loans_of(offers(amount=cells, interest_rate="10%"))["amount"][:2].to_list() == [1025, 2500]


def test_dates_in_both_orders_are_refused(loans_of):
    with pytest.raises(InputError, match="mixes dates"):
        loans_of(offers(issue_date=["13/02/2024", "02/13/2024"]))


def test_a_rate_in_the_other_unit_is_quarantined_not_converted(read):
    reading = read(offers(interest_rate=["13.5", "0.135", "12", "9%"]))
    assert reading.loans["interest_rate"].to_list() == [0.135, 0.12, 0.09]
    assert reading.quarantine["source_row"].to_list() == [3]
