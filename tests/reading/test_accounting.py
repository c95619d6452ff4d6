import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lendfolio.errors import InputError
from lendfolio.reading import DataSettings, Reading, ingest, read_book, stream_loans, validate
from lendfolio.reading.loans import apply_rules
from lendfolio.validation import RULES, Checks


def messy(book, edited):
    """Rows 3 to 122 hold the loans, until lines are put between them."""
    book = edited(book, 1, loan_status="Sold")
    book = edited(book, 2, annual_inc="lots")
    book = edited(book, 70, funded_amnt="-5")
    header, *rows = book.write_csv().splitlines()
    return "\n".join(["Loan book", header, *rows, "", header, rows[5], "x" + rows[6] + ",1", "Total: 12", ""])


@pytest.mark.usefixtures("small_blocks")
def test_every_row_is_kept_quarantined_or_skipped_with_its_number_and_reason(book, read, edited):
    reading = read(messy(book, edited))
    assert reading.summary["rows_read"] == 126
    assert reading.quarantine["source_row", "reason"].rows() == [
        (4, "loan_status 'Sold' is not a known status"),
        (5, "annual_inc 'lots' is not a number"),
        (73, "the amount is not between 1 and a million million"),
        (126, "the row has more or fewer cells than the header"),
    ]
    assert [(line["row"], line["reason"]) for line in reading.summary["skipped"]] == [
        (1, "above the header"),
        (123, "empty"),
        (124, "the header again"),
        (125, "repeats row 8"),
        (127, "a total"),
    ]


@pytest.mark.parametrize("status", ["Paid", "Not Fully Paid", "Fully Paid?? (disputed)", "", "0"])
def test_an_unknown_status_is_never_taken_for_repaid(book, read, edited, status):
    assert read(edited(book, 0, loan_status=status)).quarantine["source_row"].to_list() == [2]


def test_a_cell_that_feeds_several_columns_is_blamed_once(listings, read, edited):
    assert read(edited(listings, 0, loan_amnt="#REF!")).quarantine["reason"][0] == "loan_amnt '#REF!' is not a number"


def test_rows_with_one_id_and_other_figures_are_both_refused(book, read, edited):
    assert read(edited(book, 9, id=book["id"][0])).quarantine["source_row"].to_list() == [2, 11]


def test_too_many_bad_rows_stop_the_run(book, save):
    path = save(book.with_columns(pl.col("loan_status").replace("Charged Off", "Sold")))
    with pytest.raises(InputError, match=r"limit is 5%.*'Sold' is not a known status"):
        validate(ingest([path]))
    assert "defaulted" not in read_book([path], settings=DataSettings(max_quarantined_share=0.5)).loans["status"]


def test_a_wrong_unit_shows_in_the_installments(book, read):
    in_cents = book.with_columns(pl.col("installment").cast(pl.Float64) * 100)
    with pytest.raises(InputError, match="installments are typically 100"):
        read(in_cents)
    assert read(in_cents, accept=["odd_installments"]).loans.height == book.height


def test_great_expectations_and_polars_refuse_the_same_rows_for_every_rule(book, save, tmp_path):
    reading = ingest([save(book)])
    loan = reading.loans.filter(status="repaid").head(1)
    slips = [{name: None} for name in "loan_id status issue_date amount term_months interest_rate paid".split()]
    slips += [{column.name: value} for column in loan if column.dtype.is_numeric() for value in (-(10**6), 10**9)]
    slips += [
        {name: pl.date(year, 1, 1)} for name in ("issue_date", "last_payment_date") for year in (1066, 1970, 2090, 9999)
    ]
    slipped = [loan.with_columns(**slip).cast(loan.schema) for slip in slips]
    loans = pl.concat([reading.loans, *slipped]).with_columns(source_row=pl.int_range(pl.len()))
    reading, lenient = Reading(loans, reading.quarantine, reading.summary), DataSettings(max_quarantined_share=1)
    refused = validate(reading, lenient, Checks(store=tmp_path)).quarantine
    assert_frame_equal(refused, apply_rules(reading).quarantine)
    assert set(refused["reason"].str.split("; ").explode()) == {rule.reason for rule in RULES}
    assert refused["source_row"].min() == book.height


def test_a_reading_survives_being_saved(book, read, edited, tmp_path):
    reading = read(messy(book, edited))
    reading.save(tmp_path / "saved")
    loaded = Reading.load(tmp_path / "saved")
    assert_frame_equal(loaded.loans, reading.loans)
    assert_frame_equal(loaded.quarantine, reading.quarantine)
    assert loaded.summary == reading.summary


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("has_ids", [True, False])
def test_streaming_gives_what_reading_whole_gives(book, read, save, edited, has_ids):
    path = save(messy(book if has_ids else book.with_columns(id=None), edited))
    whole, batches = read(path), list(stream_loans(path, rows=10))
    assert max(batch.loans.height for batch in batches) == 10
    assert_frame_equal(pl.concat(batch.loans for batch in batches), whole.loans)
    assert_frame_equal(pl.concat(batch.quarantine for batch in batches), whole.quarantine)
    assert sum(batch.summary["rows_read"] for batch in batches) == whole.summary["rows_read"]
