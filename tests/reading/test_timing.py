"""When the book was taken, how late its loans are, and when they ended."""

from datetime import date

import polars as pl
import pytest

from lendfolio import Bundle
from lendfolio.errors import InputError, ModelError, SettingsError
from lendfolio.loans import observe
from lendfolio.loans.timeline import RUNNING
from lendfolio.simulator import Marketplace, as_lending_club

MARKET = Marketplace(loans=12_000, listings=300, investors=0)
PAYMENTS = ("total_pymnt", "recoveries", "collection_recovery_fee", "last_pymnt_d", "out_prncp")
ASSUMED = {"extends": "lending_club", "assume": {"recovery_rate": 0.08, "share_of_term_before_default": 0.4}}


@pytest.fixture(scope="module")
def live():
    return as_lending_club(Marketplace(loans=1500, listings=0).book()).cast(pl.String)


def standing(loans):
    return observe(loans).select("loan_id", "months_behind", "default_chance", "observed_until")


def test_a_band_of_arrears_is_placed_by_the_last_payment(live, loans_of):
    assert standing(loans_of(live)).equals(standing(Marketplace(loans=1500, listings=0).book()))


@pytest.mark.parametrize(
    "slip",
    [{"issue_d": "Jan-2025", "last_pymnt_d": None, "total_pymnt": "0"}, {"last_pymnt_d": "Feb-2025"}],
    ids=["a loan of the next month", "a payment two months ahead"],
)
@pytest.mark.parametrize("stated", [None, date(2024, 12, 31)])
def test_one_row_moves_no_other(live, read, loans_of, edited, slip, stated):
    at = (live["loan_status"] == "Current").arg_true()[-1]
    reading = read(edited(live, at, **slip), snapshot_date=stated)
    assert reading.quarantine["loan_id"].to_list() == [live["id"][at]]
    assert standing(reading.loans).equals(standing(loans_of(live)).filter(pl.col("loan_id") != live["id"][at]))


def test_one_stray_snapshot_date_is_no_tape_of_its_own(live, read, loans_of, edited):
    reading = read(edited(loans_of(live).cast(pl.String), 7, snapshot_date="2025-12-01"))
    assert (reading.summary["snapshot_date"], reading.quarantine["source_row"].to_list()) == ("2024-12-01", [9])


def test_a_mistyped_year_is_not_a_closed_books_snapshot(read, edited):
    closed = as_lending_club(Marketplace(loans=300, listings=0).book(date(2031, 1, 1))).cast(pl.String)
    reading = read(edited(closed, 3, last_pymnt_d="Jun-2124"))
    assert reading.summary["snapshot_date"] == read(closed).summary["snapshot_date"]
    assert reading.quarantine.height == 1


@pytest.mark.parametrize("has_days", [True, False])
def test_arrears_do_not_grow_with_the_snapshot_date(live, loans_of, has_days):
    then, later = loans_of(live), loans_of(live, snapshot_date=date(2025, 3, 1))
    later = later if has_days else later.with_columns(days_late=pl.lit(None, pl.Int32))
    assert observe(later)["months_behind"].equals(observe(then)["months_behind"])


def test_stated_days_decide_whatever_the_last_payment():
    late = Marketplace(loans=1500, listings=0).book().filter(status="late").with_columns(days_late=5)
    assert set(observe(late)["months_behind"]) == {1}


def test_a_stated_date_does_not_overrule_the_whole_book(live, read):
    with pytest.raises(SettingsError, match="before the book's last activity"):
        read(live, snapshot_date=date(2024, 6, 1))


def test_a_live_book_without_payments_gives_about_the_figures_of_one_with_them(loans_of, quick):
    book = as_lending_club(MARKET.book())
    undated, dated = loans_of(book.drop(PAYMENTS), ASSUMED, snapshot_date=MARKET.end), loans_of(book)
    for status in ("repaid", "defaulted"):
        drawn, true = (observe(loans).filter(status=status)["months_paid"].mean() for loans in (undated, dated))
        assert drawn == pytest.approx(true, abs=1.5)
    ours, theirs = (Bundle.fit(loans, model=quick).value(MARKET.open_listings()) for loans in (undated, dated))
    assert ours["pd"].mean() == pytest.approx(theirs["pd"].mean(), rel=0.1)
    assert ours["expected_return"].mean() == pytest.approx(theirs["expected_return"].mean(), abs=0.005)


def test_closed_loans_without_payments_give_one_pd_for_any_snapshot_or_stop(loans_of, quick):
    market = Marketplace(loans=2000, listings=0, months=20)
    ended = market.book(date(2031, 1, 1))
    for year in (2031, 2040):
        loans = loans_of(as_lending_club(ended).drop(PAYMENTS), ASSUMED, snapshot_date=date(year, 1, 1))
        chance = Bundle.fit(loans, model=quick).value(loans)["pd"].mean()
        assert chance == pytest.approx((ended["status"] == "defaulted").mean(), rel=0.05)
    filtered = as_lending_club(market.book().filter(~RUNNING)).drop(PAYMENTS)
    with pytest.raises(ModelError, match="only closed loans"):
        Bundle.fit(loans_of(filtered, ASSUMED, snapshot_date=market.end))


def test_tapes_without_payments_are_not_said_to_have_paid_less(read, save):
    market = Marketplace(loans=400, listings=0)
    stated = ("loan_id", "issue_date", "amount", "term_months", "interest_rate", "status", "snapshot_date")
    tapes = [save(market.book(day).select(stated), f"{day}.csv") for day in (date(2024, 6, 1), market.end)]
    assert read(tapes, {"columns": {name: name for name in stated}, "assume": ASSUMED["assume"]}).loans.height == 400


@pytest.mark.parametrize(
    "blank",
    [pl.lit(True), pl.int_range(pl.len()) % 2 == 0, pl.col("loan_status") == "Charged Off"],
    ids=["all", "half", "defaults"],
)
def test_dates_left_blank_do_not_mean_that_nobody_paid(live, loans_of, blank):
    book = live.with_columns(pl.when(~blank).then("last_pymnt_d")).drop("total_pymnt")
    with pytest.raises(InputError, match="leaves last_payment_date blank"):
        loans_of(book, snapshot_date=MARKET.end)
    ours, true = observe(loans_of(book, ASSUMED, snapshot_date=MARKET.end)), observe(loans_of(live))
    for status in ("current", "repaid", "defaulted"):
        drawn, paid = (loans.filter(status=status)["months_paid"].mean() for loans in (ours, true))
        assert drawn == pytest.approx(paid, abs=2.5)


def test_empty_columns_of_payments_are_as_good_as_absent(live, loans_of):
    emptied = live.with_columns(**dict.fromkeys(PAYMENTS[:-1]))
    empty, absent = (loans_of(book, ASSUMED, snapshot_date=MARKET.end) for book in (emptied, live.drop(PAYMENTS[:-1])))
    assert empty.equals(absent)


def test_a_late_loan_that_has_paid_on_an_unknown_date_stays_in_its_band(live, loans_of, edited):
    at = (live["loan_status"] == "Late (31-120 days)").arg_true()[0]
    assert 31 <= loans_of(edited(live, at, last_pymnt_d=None))["days_late"][at] <= 120


@pytest.mark.parametrize(("hidden", "least_behind"), [((), 1), (("days_late",), 2)])
def test_late_loans_that_are_called_current_are_late(loans_of, hidden, least_behind):
    true = Marketplace(loans=1500, listings=0).book()
    found = observe(loans_of(true.with_columns(pl.col("status").replace("late", "current")).drop(hidden)))
    behind = observe(true)["months_behind"]
    assert found["months_behind"].equals(behind * (behind >= least_behind))
