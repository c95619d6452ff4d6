from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lendfolio.errors import InputError, SettingsError
from lendfolio.loans.timeline import PRECEDENTS
from lendfolio.simulator import as_lending_club

JUNE, DECEMBER = date(2024, 6, 1), date(2024, 12, 1)


@pytest.fixture(scope="module")
def june(market):
    return as_lending_club(market.book(JUNE)).cast(pl.String)


@pytest.fixture(scope="module")
def running(june, book):
    """The position of a loan that is current in June and in December."""
    return ((june["loan_status"] == "Current") & (book["loan_status"].head(june.height) == "Current")).arg_true()[0]


def test_the_snapshot_is_the_last_activity_and_one_slip_does_not_move_it(book, read, edited, running):
    reading = read(edited(book, running, last_pymnt_d="Dec-2042"))
    assert reading.summary["snapshot_date"] == str(DECEMBER)
    assert reading.quarantine["reason"].to_list() == ["the last payment is after the snapshot"]


def test_the_few_newest_listings_of_a_long_span_are_no_slips(book, read):
    listed = [f"2011-{month:02}-01" for month in [1] * 80 + [3] * 39 + [6]]
    reading = read(book.select("id", "loan_amnt", "term", "int_rate", list_d=pl.Series(listed)))
    assert (reading.loans.height, reading.summary["snapshot_date"]) == (120, "2011-06-01")


def test_a_stated_snapshot_may_be_later_than_the_last_activity_but_not_earlier(book, read):
    assert read(book, snapshot_date=date(2025, 1, 9)).summary["snapshot_date"] == "2025-01-09"
    with pytest.raises(SettingsError, match="before the book's last activity"):
        read(book, snapshot_date=JUNE)


def test_an_old_tape_sent_again_overwrites_nothing(june, book, clean, loans_of, save):
    paths = [save(june, "a.csv"), save(book, "b.csv"), save(june, "c.csv")]
    assert_frame_equal(loans_of(paths).drop(PRECEDENTS), clean)


def test_new_closed_and_reopened_loans_are_counted(market, june, book, read, save, edited, running):
    summary = read([save(edited(june, running, loan_status="Charged Off"), "june.csv"), save(book)]).summary
    both = market.book(JUNE).join(market.book(), on="loan_id")
    closed = both.filter(
        pl.col("status").is_in(["current", "late"]), pl.col("status_right").is_in(["repaid", "defaulted"])
    )
    assert closed.height
    counts = {"new": book.height - june.height, "closed": closed.height, "reopened": 1, "vanished": 0}
    assert summary["tapes"] == [{"snapshot_date": str(DECEMBER), "file": "book.csv", **counts}]


def test_an_open_loan_that_vanishes_stops_the_run_unless_accepted(june, book, read, save, running):
    missing = book["id"][running]
    paths = [save(june, "june.csv"), save(book.filter(pl.col("id") != missing))]
    with pytest.raises(InputError, match=f"1 open loans of an earlier tape are missing, such as '{missing}'"):
        read(paths)
    reading = read(paths, accept=["vanished_loans"])
    assert reading.summary["vanished"] == 1
    assert reading.loans.filter(loan_id=missing)["snapshot_date"].item() == JUNE


def test_a_tape_may_leave_out_loans_that_had_closed(june, book, read, save):
    closed = june.filter(loan_status="Fully Paid")
    assert read([save(june, "june.csv"), save(book.join(closed, on="id", how="anti"))]).loans.height == book.height


def test_payments_that_fall_stop_the_run(june, book, read, save, edited, running):
    with pytest.raises(InputError, match="paid less in all than on an earlier tape"):
        read([save(june, "june.csv"), save(edited(book, running, total_pymnt="10"))])


def test_two_tapes_of_one_date_that_disagree_stop_the_run(book, read, save, edited, running):
    with pytest.raises(InputError, match="same snapshot date"):
        read([save(book), save(edited(book, running, loan_status="Charged Off"), "again.csv")])


def test_overlapping_files_without_ids_stop_the_run(june, book, read, save):
    with pytest.raises(InputError, match="overlap, and without ids"):
        read([save(june.drop("id"), "june.csv"), save(book.drop("id"))])


def test_yearly_files_without_ids_make_one_book(book, loans_of, save):
    book = book.with_columns(id=None)
    years = book.group_by(pl.col("issue_d").str.tail(4), maintain_order=True)
    loans = loans_of([save(part, f"{year}.csv") for (year,), part in years])
    assert_frame_equal(loans.drop("snapshot_date"), loans_of(book).drop("snapshot_date"))


def test_one_file_may_hold_several_tapes(june, book, clean, loans_of):
    assert_frame_equal(loans_of(pl.concat([clean, loans_of(june)])).drop(PRECEDENTS), clean)


def test_only_the_newest_listings_are_on_offer(listings, loans_of, save):
    stale = listings.with_columns(list_d=pl.lit("2024-11-02"))
    loans = loans_of([save(listings.head(10), "a.csv"), save(stale, "b.csv")])
    assert_frame_equal(loans, loans_of(listings.head(10)))


def download(prefix, day, last_day=None, **columns):
    """Forty listings, of which one may have a date of its own."""
    rows = {"loan_id": [f"{prefix}{at}" for at in range(40)], "issue_date": [day] * 39 + [last_day or day]}
    return pl.DataFrame(rows).with_columns(amount=900, term_months=36, interest_rate=0.1, **columns)


@pytest.mark.parametrize("slip", ["2025-01-22", "2025-03-02", "2025-04-01"])
def test_one_mistyped_date_does_not_make_old_listings_the_newest(loans_of, save, slip):
    paths = [save(download("old", "2025-01-02", slip), "a.csv"), save(download("new", "2025-01-20"), "b.csv")]
    assert loans_of(paths)["loan_id"].to_list() == [f"new{at}" for at in range(40)]


def test_what_is_left_of_shared_listings_settles_a_doubt_or_reading_stops(loans_of, save):
    def downloads(prefix, left):
        one = download("n", "2025-01-02", "2025-01-06", available=left)
        return [save(one, "a.csv"), save(download(prefix, "2025-01-04", available=500), "b.csv")]

    assert set(loans_of(downloads("n", 100))["available"]) == {100}
    assert set(loans_of(downloads("n", 800))["available"]) == {500}
    with pytest.raises(InputError, match="Keep only the newest file"):
        loans_of(downloads("other", 100))


@pytest.mark.parametrize(("slip", "kept"), [("2025-01-23", 40), ("2025-03-20", 39)])
def test_one_mistyped_snapshot_date_does_not_withdraw_the_other_listings(loans_of, edited, slip, kept):
    listings = download("n", "2025-01-19", snapshot_date=pl.lit("2025-01-20"))
    assert loans_of(edited(listings, 3, snapshot_date=slip)).height == kept


def test_a_snapshot_date_that_is_behind_makes_no_loans_vanish(june, clean, loans_of, save, edited, running):
    slipped = edited(
        clean.cast(pl.String).with_columns(snapshot_date=pl.lit("2024-12-31")), running, snapshot_date="2024-12-13"
    )
    assert loans_of([save(june, "a.csv"), save(slipped, "b.csv")]).height == clean.height


def test_a_snapshot_date_that_is_days_ahead_is_no_newer_tape(june, clean, loans_of, save, edited, running):
    slipped = edited(clean.cast(pl.String), running, snapshot_date="2024-12-11")
    assert loans_of([save(june, "a.csv"), save(slipped, "b.csv")])["snapshot_date"].unique().to_list() == [DECEMBER]
