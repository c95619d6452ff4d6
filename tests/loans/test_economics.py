"""What is planted in a simulated book is measured, and is then forecast."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from lendfolio.loans import Contract, Economics, Lifetimes, Positions, observe
from lendfolio.loans.cashflows import cash_received
from lendfolio.loans.economics import MONTHS_RECOVERING
from lendfolio.loans.timeline import DEFAULTED, MONTHS_SEEN, REPAID
from lendfolio.settings.history import HistorySettings
from lendfolio.simulator import Marketplace

MARKET = Marketplace(loans=20_000, listings=0, months=60, investors=0)


def with_habits(book):
    """Defaulters skip a tenth of their payments, and whoever prepays is spared a month's interest on the balance."""
    owed = pl.Series(Contract.of(book).balance(book["months_paid"].to_numpy())) * pl.col("amount")
    spared = REPAID * owed * pl.col("interest_rate") / 12
    return book.with_columns(paid=pl.col("paid") * (1 - 0.1 * DEFAULTED) - spared)


def slowly_recovered(book):
    arrived = 1 - (-MONTHS_RECOVERING / 12).exp()
    return book.with_columns(pl.col("recoveries", "collection_fees") * arrived)


def test_a_book_that_keeps_to_its_schedules_shows_no_gaps_and_no_curve():
    economics = Economics.of(observe(MARKET.book()), 0.01)
    assert (economics.missed_share, economics.interest_spared, economics.recovery_pace) == pytest.approx(
        (0, 0, 0), abs=1e-3
    )
    assert economics.recovery_rate == pytest.approx(0.82 * 0.8 / 7.8, abs=0.005)  # the simulator's Beta, after fees


def test_recoveries_that_trickle_in_are_carried_to_their_final_value():
    book = observe(MARKET.book())
    live, whole = slowly_recovered(book), Economics.of(book, 0.01)
    economics = Economics.of(live, 0.01)
    assert live["recoveries"].sum() < 0.75 * book["recoveries"].sum()
    assert (economics.recovery_pace, economics.recovery_rate) == pytest.approx((12, whole.recovery_rate), rel=0.03)
    in_the_end, at_once = (
        cash_received(each, 0.01) + its.recoveries_to_come(each) for each, its in ((live, economics), (book, whole))
    )
    assert in_the_end.mean() == pytest.approx(at_once.mean(), abs=2e-4)


@pytest.mark.parametrize("free_months", [0, 12])
def test_loans_whose_endings_are_known_are_forecast_to_bring_what_they_brought(free_months):
    settings = HistorySettings(fee_free_payoff_months=free_months)
    book = observe(with_habits(observe(MARKET.book(date(2031, 1, 1)))), settings)
    economics = Economics.of(book, 0.01, free_months)
    assert (economics.missed_share, economics.interest_spared, economics.service_fee) == pytest.approx(
        (0.1, 1, 0.01), rel=0.01
    )
    ended, defaulted = np.eye(60)[book.select(MONTHS_SEEN).to_series() - 1], book.select(DEFAULTED).to_numpy()
    prospects = Positions.listed(book).prospects(Lifetimes(ended * defaulted, ended * ~defaulted), economics)
    came, repaid = cash_received(book, 0.01), ~defaulted[:, 0]
    for forecast in (prospects.cash_moments()[0], prospects.cash_by_age().sum(axis=1)):
        assert forecast[repaid] == pytest.approx(came[repaid], abs=5e-4)
        assert forecast[~repaid].mean() == pytest.approx(came[~repaid].mean(), abs=2e-3)


def test_no_fee_is_taken_from_a_payoff_within_the_free_months():
    """$1,000 at 12% over 36 months pays $33.21 a month, and still owes $857.18 after six."""
    terms = {"amount": 1000.0, "interest_rate": 0.12, "term_months": 36, "paid": 6 * 33.21 + 857.18}
    loan = MARKET.book().head(1).with_columns(**terms, status=pl.lit("repaid"))
    loan = loan.with_columns(last_payment_date=pl.col("issue_date").dt.offset_by("6mo"))
    received = {
        months: 1000 * cash_received(observe(loan, HistorySettings(fee_free_payoff_months=months)), 0.01)[0]
        for months in (5, 6)
    }
    assert received == pytest.approx({5: 0.99 * (6 * 33.21 + 857.18), 6: 0.99 * 6 * 33.21 + 857.18}, abs=0.01)


def test_payments_already_made_cannot_be_missed():
    late = pl.DataFrame({"interest_rate": [0.12], "term_months": [36], "amount": [1.0], "months_paid": [20]})
    held = Positions.running(late.with_columns(balance=pl.lit(None, pl.Float64), default_chance=1.0))
    even = np.full((1, 36), 1 / 72)
    prospects = held.prospects(Lifetimes(even, even), Economics(missed_share=0.1))
    assert (prospects.cash_moments()[0][0], prospects.cash_by_age().sum()) == pytest.approx((0, 0))
    assert prospects.expected_credit_loss() == pytest.approx(held.balance)


def test_one_mistyped_total_hardly_moves_the_gaps():
    book = observe(MARKET.book())
    first = book.select(DEFAULTED.arg_true().first()).item()
    mistyped = book.with_columns(book["paid"].clone().scatter(first, 1e7))
    assert Economics.of(mistyped, 0.01).missed_share == pytest.approx(0, abs=1e-3)


def test_one_late_fee_on_a_books_only_payoff_is_not_expected_of_every_payoff():
    book = observe(MARKET.book())
    nearly_over = book.filter(REPAID, pl.col("months_paid") == pl.col("term_months") - 1).head(1)
    with_fee = nearly_over.with_columns(paid=pl.col("paid") + 0.01 * pl.col("amount"))
    assert Economics.of(with_fee, 0.01).interest_spared == pytest.approx(0, abs=0.15)
