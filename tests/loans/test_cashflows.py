import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lendfolio.loans import Economics, Lifetimes, cashflows, observe, schedule
from lendfolio.reading import read_loans

RATES, TERMS = st.floats(0.01, 0.4), st.integers(1, 84)


def constant_hazards(term, default, prepay):
    ages = np.arange(term)
    running = (1 - default - prepay) ** ages
    repay = running * np.where(ages == term - 1, 1 - default, prepay)
    return Lifetimes((running * default)[None], repay[None])


def loan(rate, term):
    return pl.DataFrame({"interest_rate": [rate], "term_months": [term]})


def test_the_textbook_payment():
    assert 10_000 * schedule.payment(0.12, 36) == pytest.approx(332.14, abs=0.005)
    assert schedule.payment(0.0, 10) == pytest.approx(0.1)


@given(RATES, TERMS)
def test_the_schedule_matches_month_by_month_bookkeeping(rate, term):
    owed = [1.0]
    for _ in range(term):
        owed.append(owed[-1] * (1 + rate / 12) - schedule.payment(rate, term))
    assert schedule.balance(rate, term, np.arange(term + 1)) == pytest.approx(owed, abs=1e-9)
    assert schedule.scheduled_life(rate, term) == pytest.approx(sum(owed) / 12)
    assert schedule.irr([-1] + [schedule.payment(rate, term)] * term) == pytest.approx((1 + rate / 12) ** 12 - 1)


@given(RATES, TERMS)
def test_a_loan_paid_on_schedule_without_fees_returns_its_rate(rate, term):
    mean, variance = cashflows.implied_return(loan(rate, term), constant_hazards(term, 0, 0), Economics(0))
    assert (mean[0], variance[0]) == pytest.approx((rate, 0), abs=1e-9)


def test_the_implied_return_matches_a_direct_simulation():
    rng, draws, rate, term, economics = np.random.default_rng(0), 400_000, 0.15, 36, Economics(0.01, 0.1)
    owed, cash, alive = 1.0, np.zeros(draws), np.ones(draws, bool)
    for _ in range(term):
        luck = rng.random(draws)
        defaults, prepays = alive & (luck < 0.006), alive & (luck > 1 - 0.02)
        cash += defaults * 0.1 * owed + (alive & ~defaults) * schedule.payment(rate, term)
        owed = owed * (1 + rate / 12) - schedule.payment(rate, term)
        cash += prepays * owed
        alive &= ~defaults & ~prepays
    returns = (0.99 * cash - 1) / schedule.scheduled_life(rate, term)
    lifetimes = constant_hazards(term, 0.006, 0.02)
    mean, variance = cashflows.implied_return(loan(rate, term), lifetimes, economics)
    assert (mean[0], variance[0] ** 0.5) == pytest.approx((returns.mean(), returns.std()), abs=7e-4)
    by_age = cashflows.expected_cash_by_age(loan(rate, term), lifetimes, economics)
    assert cashflows.as_return(by_age.sum(axis=1), loan(rate, term)) == pytest.approx(mean)


def test_conditioning_and_stress_keep_chances_whole():
    lifetimes = constant_hazards(36, 0.01, 0.02)
    assert lifetimes.stressed(2).hazards()[0] == pytest.approx(0.02)
    ahead = lifetimes.given([12], [0.5])
    assert ahead.pd == pytest.approx(0.5 + 0.5 * constant_hazards(24, 0.01, 0.02).pd)
    assert ahead.pd + ahead.repay.sum() == pytest.approx(1)


def test_the_real_loans_of_2011_earned_what_is_published(real_data):
    book = observe(read_loans(real_data / "lendingclub/loans_2007_2011.csv.gz").loans)
    book = book.filter(pl.col("issue_date").dt.year() == 2011)
    assert cashflows.as_return(cashflows.cash_received(book, 0.01), book).mean() == pytest.approx(0.0454, abs=1e-4)
