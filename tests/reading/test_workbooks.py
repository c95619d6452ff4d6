import io
import re
import zipfile

import polars as pl
import pytest
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from lendfolio.errors import InputError
from lendfolio.reading import read_table
from lendfolio.reading.plain_tabs import plain_tab

HOLDINGS = {"loan_id": pl.String, "amount": pl.Float64}
LISTING = ["loan_id", "amount", "term_months", "interest_rate", "available", "remark"]
ERRORS = ["#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"]


def workbook(change=lambda tabs, tab: None):
    """Two listings, in B2:G4."""
    with xlsxwriter.Workbook(content := io.BytesIO()) as tabs:
        tab = tabs.add_worksheet("Offers")
        for at, row in enumerate([LISTING, ["a1", 5000, 36, 0.1, 100], ["a2", 4000, 36, 0.1, 200]]):
            tab.write_row(at + 1, 1, row)
        change(tabs, tab)
    return content.getvalue()


def rewritten(content, pattern, replacement):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)) if "sheet1" in name else old.read(name))
    return changed.getvalue()


@pytest.mark.parametrize("hide", ["hide", "very_hidden"])
def test_a_hidden_tab_is_not_read(read, hide):
    def add_old_offers(tabs, _):
        old = tabs.add_worksheet("Old")
        old.write_row(0, 0, LISTING)
        old.write_row(1, 0, ["gone", 1000, 36, 0.1, 1000])
        old.write("XFD1048576", "stray")
        getattr(old, hide)()

    assert read(workbook(add_old_offers)).loans["loan_id"].to_list() == ["a1", "a2"]


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_cell_is_no_blank(read, error):
    reading = read(workbook(lambda _, tab: tab.write_formula("F3", "=X1", None, error)))
    assert reading.loans["loan_id", "available"].rows() == [("a2", 200)]
    assert reading.quarantine["source_row", "reason"].rows() == [(3, f"available '{error}' is not a number")]


def test_an_error_in_a_column_that_is_not_read_does_no_harm(read):
    assert read(workbook(lambda _, tab: tab.write_formula("G3", "=X1", None, "#REF!"))).loans.height == 2


def test_a_newer_error_is_named(read):
    content = workbook(lambda _, tab: tab.write_formula("F3", "=X1", None, "#REF!"))
    with pytest.raises(InputError, match="tab 'Offers' has a cell that shows '#SPILL!'"):
        read(rewritten(content, b"#REF!", b"#SPILL!"))


@pytest.mark.parametrize("result", [b"", b"<v></v>"])
def test_a_formula_without_its_result_is_no_blank(read, result):
    content = workbook(lambda _, tab: tab.write_formula("F3", "=50*3", None, 150))
    assert read(content).loans["available"].to_list() == [150, 200]
    assert "WITHOUT A SAVED RESULT" in read(rewritten(content, b"<v>150</v>", result)).quarantine["reason"].item()


@pytest.mark.parametrize("cell", ["XFD1048576", "CQ1048576", "B1048576", "XFD6000"])
@pytest.mark.parametrize("dimension", [rb"\g<0>", b"", b'<dimension ref="A1:B2"/>'])
def test_a_stray_cell_is_named_whatever_size_the_tab_declares(read, cell, dimension):
    content = rewritten(workbook(lambda _, tab: tab.write(cell, 1)), rb"<dimension[^>]*>", dimension)
    with pytest.raises(InputError, match=f"Remove stray cells.*'Offers', such as {cell}"):
        read(content)


def test_a_stray_cell_that_does_not_state_its_place_is_found(read):
    content = rewritten(workbook(lambda _, tab: tab.write("A1048576", 1)), rb'<c r="\w+"', b"<c")
    with pytest.raises(InputError, match="A1048576"):
        read(content)


def test_a_far_cell_that_is_only_formatted_does_no_harm(read):
    content = workbook(lambda tabs, tab: tab.write_blank("XFD1048576", None, tabs.add_format({"bold": True})))
    assert read(content).loans.height == 2


def test_an_open_document_is_measured_too(save):
    def document(gap):
        def row(*cells):
            text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
            return f"<table:table-row>{''.join(map(text.format, cells))}</table:table-row>"

        empty = f'<table:table-row table:number-rows-repeated="{gap}"><table:table-cell/></table:table-row>'
        table = f'<table:table table:name="T">{row("loan_id", "amount")}{empty}{row("a1", 25)}</table:table>'
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            archive.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
        return save(content.getvalue(), "holdings.ods")

    assert read_table(document(1), HOLDINGS).rows() == [("a1", 25)]
    with pytest.raises(InputError, match="Remove stray cells"):
        read_table(document(1_000_000), HOLDINGS)


def amounts_formatted(*formats):
    def change(tabs, tab):
        for cell, number_format in zip(("C3", "C4"), formats, strict=True):
            tab.write(cell, 1500.125, tabs.add_format({"num_format": number_format}))

    return workbook(change)


@pytest.mark.parametrize("formats", [("#,##0 [$€-407]", "[$£-809]#,##0"), ('#,##0 "€"', 7), ("0 [$SEK]", '0 "NOK"')])
def test_currencies_that_only_the_formats_show_may_not_be_mixed(read, formats):
    with pytest.raises(InputError, match="column 'amount' mixes currencies"):
        read(amounts_formatted(*formats))


@pytest.mark.parametrize("formats", [("0 [$€-407]", "0 [$EUR]"), ("0 [$€-407]", "[$-409]0"), ("$0", "0 _€")])
def test_one_currency_may_have_several_formats(read, formats):
    assert read(amounts_formatted(*formats)).loans["amount"].to_list() == [1500.125] * 2


@pytest.mark.parametrize(("rows", "columns"), [(1, 2), (9, 26), (10, 27), (209, 53)])
def test_a_plain_tab_is_proved_to_lie_within_its_declared_size(monkeypatch, rows, columns):
    monkeypatch.setattr("lendfolio.reading.plain_tabs.BLOCK_BYTES", 500)
    with xlsxwriter.Workbook(content := io.BytesIO()) as tabs:
        tab = tabs.add_worksheet()
        for row in range(rows):
            tab.write_row(row, 0, range(columns))
    xml = zipfile.ZipFile(content).read("xl/worksheets/sheet1.xml")
    assert plain_tab(io.BytesIO(xml)) == (rows, xl_col_to_name(columns - 1), rows * columns)
    for outside in (f"A{rows + 1}", f"{xl_col_to_name(columns)}1"):
        assert plain_tab(io.BytesIO(xml.replace(b'<c r="B1"', f'<c r="{outside}"'.encode()))) is None
