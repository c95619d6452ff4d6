import gzip
import io
import json
import zipfile

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from lendfolio.errors import InputError
from lendfolio.reading import limits


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def typed(book):
    """With real numbers and dates, and percentages as a spreadsheet stores them."""
    return pl.read_csv(book.write_csv().encode()).with_columns(
        pl.col("issue_d", "last_pymnt_d", "earliest_cr_line").str.to_date("%b-%Y"),
        (pl.col("int_rate", "revol_util") / 100).round(6),
    )


def parquet(table):
    table.write_parquet(content := io.BytesIO())
    return content.getvalue()


def workbook(table):
    with xlsxwriter.Workbook(content := io.BytesIO()) as tabs:
        tabs.add_worksheet("About").write_column(0, 0, ["Exported for you", "See the next tab"])
        tab = tabs.add_worksheet("Loans")
        tab.write(0, 0, "Loan book")
        formats = {name: "0.00%" for name in ("int_rate", "revol_util") if name in table}
        table.write_excel(tabs, tab, position="A3", column_formats=formats)
    return content.getvalue()


CONTAINERS = {
    "tsv": lambda book: book.write_csv(separator="\t").encode(),
    "gzip": lambda book: gzip.compress(book.write_csv().encode()),
    "zip": lambda book: zipped({"loans.csv": book.write_csv()}),
    "zip with extras": lambda book: zipped(
        {
            "data/loans.csv.gz": gzip.compress(book.write_csv().encode()),
            "__MACOSX/data/._loans.csv.gz": b"\0\5\26\7",
            "terms.pdf": b"%PDF\0\xff",
            "README.txt": "Exported for you.\n",
        }
    ),
    "parquet": lambda book: parquet(typed(book)),
    "parquet of text": parquet,
    "xlsx": lambda book: workbook(typed(book)),
    "xlsx of text": workbook,
    "json": lambda book: json.dumps(book.to_dicts(), indent=1).encode(),
    "json lines": lambda book: book.write_ndjson().encode(),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_loans_whatever_its_name(book, clean, loans_of, container):
    assert_frame_equal(loans_of(CONTAINERS[container](book)), clean)


@pytest.mark.parametrize("container", ["gzip", "zip", "parquet", "xlsx", "json", "json lines"])
def test_a_cut_container_is_noticed(book, read, container):
    content = CONTAINERS[container](book)
    with pytest.raises(InputError, match="cut off"):
        read(content[: len(content) * 2 // 3])


@pytest.mark.parametrize("quoting", ["necessary", "always"])
def test_text_cut_anywhere_before_its_last_cell_is_noticed(book, read, quoting):
    text = book.head(20).write_csv(quote_style=quoting)
    last_line = text.rindex("\n", 0, -1) + 1
    for end in range(last_line + 1, text.rindex(","), 7):
        with pytest.raises(InputError, match="cut off in row 21"):
            read(text[:end])


def test_a_missing_last_line_end_is_no_cut(book, clean, loans_of):
    assert_frame_equal(loans_of(book.write_csv().rstrip("\n")), clean)


def test_a_table_that_is_not_read_is_named(book, read):
    assert "Not read: book.csv/About" in read(workbook(book)).summary["notes"][0]


def test_several_files_of_different_kinds_make_one_book(book, clean, loans_of, save):
    in_turn = [book.gather_every(3, start) for start in range(3)]
    paths = [
        save(CONTAINERS[kind](part), kind) for kind, part in zip(["gzip", "xlsx", "parquet"], in_turn, strict=True)
    ]
    assert_frame_equal(loans_of(paths).sort("loan_id"), clean.sort("loan_id"))


def test_thousands_typed_as_text_in_a_workbook_are_not_decimals(loans_of):
    table = pl.DataFrame({"amount": ["5.000", "12.500"], "term_months": 36, "interest_rate": 0.125})
    with pytest.raises(InputError, match="decimals or thousands"):
        loans_of(workbook(table))
    loans = loans_of(workbook(table), decimal_mark="comma")
    assert loans["amount", "interest_rate"].rows() == [(5000, 0.125), (12500, 0.125)]


def stray_cell():
    with xlsxwriter.Workbook(content := io.BytesIO()) as tabs:
        tab = tabs.add_worksheet()
        tab.write("A1", "id")
        tab.write("XFD1048576", "x")
    return content.getvalue()


ENTITIES = '<?xml version="1.0"?><!DOCTYPE b [<!ENTITY a "M1">]><Bids><Bid><MemberKey>&a;</MemberKey></Bid></Bids>'
REFUSALS = {
    "limit of 1 MB": lambda: b"id,amount\n" + b"x" * (limits.LINE_BYTES + 1),
    "limit is 2,000": lambda: ",".join(f"c{at}" for at in range(limits.COLUMNS + 1)) + "\n",
    "200 times its size": lambda: zipped({"loans.csv": b"1,2\n" * (limits.ALWAYS_ALLOWED_BYTES // 4 + 1)}),
    "Remove stray cells": stray_cell,
    "never expanded": lambda: ENTITIES,
    "web page": lambda: "<html><body>Please sign in</body></html>",
    "is empty": lambda: "",
    "Unpack it": lambda: zipped({"loans.xlsx": b"PK"}),
    "no list of records": lambda: '{"error": "Unauthorised"}',
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_is_no_loan_file_is_refused_with_the_cause(read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSALS[cause]())


def test_a_gzip_is_refused_once_it_unpacks_past_the_limit(book, read, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_ALLOWED_BYTES", 2**20)
    header, row = book.head(1).write_csv().encode().splitlines(keepends=True)
    with pytest.raises(InputError, match="200 times its size"):
        read(gzip.compress(header + row * 30_000))


def test_a_missing_file_is_named(read, tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.csv is not a file"):
        read(tmp_path / "nowhere.csv")


@pytest.mark.parametrize("more", [{}, {"tags": []}, {"tags": ["new"]}, {"bids": [{"amount": 25, "by": "ann"}]}])
def test_a_single_json_object_is_one_row(loans_of, more):
    listing = {"loan_id": "007", "amount": 5000, "term_months": 36, "interest_rate": 0.125}
    assert loans_of(json.dumps(listing | more))[list(listing)].to_dicts() == [listing]


def test_a_reply_with_fields_of_its_own_is_no_row(loans_of):
    listing = {"loan_id": "007", "amount": 5000, "term_months": 36, "interest_rate": 0.125}
    reply = {"status": "ok", "amount": 1, "page": 1, "results": [listing]}
    assert loans_of(json.dumps(reply))[list(listing)].to_dicts() == [listing]
