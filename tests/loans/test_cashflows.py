import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lendfolio.loans import Contract, Economics, Lifetimes, Positions, cashflows, observe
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
    assert 10_000 * Contract(0.12, 36).installment == pytest.approx(332.14, abs=0.005)
    assert Contract(0.0, 10).installment == pytest.approx(0.1)


@given(RATES, TERMS)
def test_the_schedule_matches_month_by_month_bookkeeping(rate, term):
    owed = [1.0]
    for _ in range(term):
        owed.append(owed[-1] * (1 + rate / 12) - Contract(rate, term).installment)
    assert Contract(rate, term).balance(np.arange(term + 1)) == pytest.approx(owed, abs=1e-9)
    assert Contract(rate, term).scheduled_life() == pytest.approx(sum(owed) / 12)
    assert Contract(rate, term).scheduled_life(term // 2) == pytest.approx(sum(owed[term // 2 :]) / 12)
    assert cashflows.irr([-1] + [Contract(rate, term).installment] * term) == pytest.approx((1 + rate / 12) ** 12 - 1)


@given(RATES, TERMS)
def test_a_loan_paid_on_schedule_without_fees_returns_its_rate(rate, term):
    mean, variance = (
        Positions.listed(loan(rate, term)).prospects(constant_hazards(term, 0, 0), Economics(0)).return_moments()
    )
    assert (mean[0], variance[0]) == pytest.approx((rate, 0), abs=1e-9)


def test_the_implied_return_matches_a_direct_simulation():
    rng, draws, rate, term, economics = np.random.default_rng(0), 400_000, 0.15, 36, Economics(0.01, 0.1)
    owed, cash, alive = 1.0, np.zeros(draws), np.ones(draws, bool)
    for _ in range(term):
        luck = rng.random(draws)
        defaults, prepays = alive & (luck < 0.006), alive & (luck > 1 - 0.02)
        cash += defaults * 0.1 * owed + (alive & ~defaults) * Contract(rate, term).installment
        owed = owed * (1 + rate / 12) - Contract(rate, term).installment
        cash += prepays * owed
        alive &= ~defaults & ~prepays
    returns = (0.99 * cash - 1) / Contract(rate, term).scheduled_life()
    lifetimes = constant_hazards(term, 0.006, 0.02)
    prospects = Positions.listed(loan(rate, term)).prospects(lifetimes, economics)
    mean, variance = prospects.return_moments()
    assert (mean[0], variance[0] ** 0.5) == pytest.approx((returns.mean(), returns.std()), abs=7e-4)
    by_age = prospects.cash_by_age()
    assert cashflows.as_return(by_age.sum(axis=1), loan(rate, term)) == pytest.approx(mean)


@given(RATES, st.integers(2, 84), st.floats(0, 1), st.floats(0.1, 1), st.sampled_from([0, 0.65]))
def test_a_running_position_is_valued_as_a_walk_through_its_months_would(rate, term, progress, share, late):
    age, economics, hazard, prepay = int(progress * (term - 1)), Economics(0.01, 0.1), 0.006, 0.02
    payment, owed = share * Contract(rate, term).installment, share * Contract(rate, term).balance(age)
    book = loan(rate, term).with_columns(amount=1000.0, balance=1000 * owed, months_paid=age, default_chance=late)
    prospects = Positions.running(book).prospects(constant_hazards(term, hazard, prepay), economics)

    balance, cash, loss, alive = owed, late * 0.1 * owed, late * 0.9 * owed, 1 - late
    for _ in range(age, term):
        loss += alive * hazard * 0.9 * owed
        cash += alive * (hazard * 0.1 * owed + (1 - hazard) * payment)
        owed = owed * (1 + rate / 12) - payment
        cash += alive * prepay * owed
        alive *= 1 - hazard - prepay
    chances = np.stack([prospects.lifetimes.default, prospects.lifetimes.repay])
    totals = prospects.cash_moments()[0][0], prospects.cash_by_age().sum(), (chances * prospects.cash_by_ending()).sum()
    assert totals == pytest.approx([0.99 * cash] * 3)
    assert (prospects.expected_credit_loss()[0], prospects.positions.price[0]) == pytest.approx((loss, balance))


def test_a_listing_is_a_position_of_age_zero_at_par():
    listing, lifetimes = loan(0.15, 36), constant_hazards(36, 0.006, 0.02)
    issued = listing.with_columns(amount=500.0, balance=500.0, months_paid=0, default_chance=0.0)
    new, held = (at.prospects(lifetimes, Economics()) for at in (Positions.listed(listing), Positions.running(issued)))
    assert np.array(new.return_moments()) == pytest.approx(np.array(held.return_moments()))


def test_past_cash_keeps_to_the_schedule_whatever_the_loan_goes_on_to_do():
    payment = Contract(0.12, 36).installment
    totals = {"paid": [10 * payment + 0.7, 7.5 * payment], "recoveries": [0, 0.2], "collection_fees": [0, 0.05]}
    book = pl.DataFrame(totals, strict=False).with_columns(
        interest_rate=0.12, term_months=36, amount=1.0, months_paid=10, service_fees=pl.lit(None, pl.Float64)
    )
    prepaid, defaulted = cashflows.past_cash_by_age(book, 0.01) / 0.99
    assert prepaid == pytest.approx([payment] * 9 + [payment + 0.7] + [0] * 6)
    assert defaulted == pytest.approx([payment] * 7 + [payment / 2] + [0] * 7 + [0.15])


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
