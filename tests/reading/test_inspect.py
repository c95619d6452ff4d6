import csv
import json

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

from lendfolio.cli.inspect import inspect
from lendfolio.errors import InputError, SettingsError

UNKNOWN = """Loan ID,Start date,Principal,Term,Interest rate,Status,Total paid,Last payment date,Region,Gender
A1,2020-01-15,1000,12,12,Paid off,1066.19,2021-01-15,North,f
A2,2020-02-15,1000,12,12,Written off,177.70,2020-04-15,South,m
A3,2020-03-15,1000,12,12,Frozen,88.85,2020-04-15,South,m
"""


def run(*arguments):
    return CliRunner().invoke(inspect, list(map(str, arguments)), catch_exceptions=False).output


def test_it_shows_what_was_kept_quarantined_and_skipped(book, save, edited):
    path = save(edited(book, 3, term="soon").write_csv() + "\n")
    lines = run(path).splitlines()
    assert "121 rows read = 119 loans kept + 1 rows quarantined + 1 lines skipped" in lines
    assert "  row 5: term 'soon' is not a whole number of months" in lines
    assert "  row 122: empty" in lines
    assert json.loads(run(path, "--json"))["quarantine"][0]["source_row"] == 5


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_what_it_writes_reads_back_as_the_same_loans(book, clean, loans_of, save, tmp_path, name):
    run(save(book), "-o", tmp_path / name)
    assert_frame_equal(loans_of(tmp_path / name), clean)


def test_it_never_overwrites_its_input(book, save):
    with pytest.raises(SettingsError, match="overwrite"):
        run(save(book), "-o", save(book))


def test_a_formula_stays_text_in_every_csv(book, loans_of, save, edited, tmp_path):
    book = edited(edited(book, 0, id="=1+1", purpose="@sum(a1)"), 1, id="+2", loan_status="<script>")
    out, refused = tmp_path / "out.csv", tmp_path / "refused.csv"
    run(save(book), "-o", out, "--quarantine", refused)
    cells = {cell for path in (out, refused) for row in csv.reader(path.read_text().splitlines()) for cell in row}
    assert {cell for cell in cells if cell.startswith(("=", "+", "@", "'"))} == {"'=1+1", "'@sum(a1)", "'+2"}
    assert loans_of(out)["loan_id", "purpose"].row(0) == ("=1+1", "@sum(a1)")


def test_a_cell_cannot_drive_the_terminal(book, save, edited):
    assert r"'\x1b[2J'" in run(save(edited(book, 0, annual_inc="\x1b[2J")))


def test_a_draft_says_what_it_needs_and_works_without_any_feature(read, save, tmp_path):
    path, draft = save(UNKNOWN), tmp_path / "draft.yaml"
    with pytest.raises(InputError, match="Still needed: give these statuses a meaning: Frozen"):
        run(path, "--draft", draft)
    assert "# Region: category" in draft.read_text()
    assert "Gender" not in draft.read_text()
    reading = read(path, draft)
    assert reading.loans["loan_id", "status", "paid"].rows() == [("A1", "repaid", 1066.19), ("A2", "defaulted", 177.7)]
    assert reading.loans.select(pl.selectors.starts_with("extra_")).columns == []
    with pytest.raises(SettingsError, match="would overwrite"):
        run(path, "--draft", draft)


def test_it_reads_bids(save):
    assert "2 rows read = 2 bids kept" in run(save("loan_id,investor_id,amount\n1,a,25\n1,b,50\n"))
