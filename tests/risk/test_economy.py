from datetime import date

import numpy as np
import polars as pl
import pytest

from lendfolio import Bundle
from lendfolio.loans import observe
from lendfolio.risk import metrics
from lendfolio.risk.economy import volatility
from lendfolio.simulator import Marketplace


def book_in_an_economy(drift, noise, months=100, loans=150_000):
    rng = np.random.default_rng(0)
    state = [0.0]
    for _ in range(months):
        state.append(0.97 * state[-1] + drift * rng.normal())
    cumulative = np.cumsum(0.01 * np.exp(state + noise * rng.normal(size=months + 1)))
    issued = rng.integers(months, size=loans)
    age = np.searchsorted(cumulative, cumulative[issued] + rng.exponential(size=loans)) - issued
    watched = np.minimum(months - issued, 36)
    return pl.DataFrame({"issued": issued, "default_chance": 1.0 * (age <= watched)}).with_columns(
        issue_date=pl.date(2010 + pl.col("issued") // 12, pl.col("issued") % 12 + 1, 1),
        months_behind=pl.lit(0),
        months_paid=np.minimum(age - 1, watched),
        status=pl.lit("current"),
        term_months=36,
    )


@pytest.mark.parametrize(("drift", "noise"), [(0.15, 0.05), (0.04, 0.3), (0.0, 0.0)])
def test_the_economys_drift_and_the_months_noise_are_told_apart(drift, noise):
    assert volatility(book_in_an_economy(drift, noise), 0.97) == pytest.approx((drift, noise), rel=0.3, abs=0.04)


def test_in_a_steady_economy_the_same_listings_keep_their_pd_from_month_to_month(quick):
    market = Marketplace(investors=0)
    listings = market.open_listings().with_columns(issue_date=pl.lit(None, pl.Date))
    models = [Bundle.fit(market.book(date(2024, month, 1)), model=quick) for month in range(6, 13)]
    assert np.abs(np.diff(np.log([model.value(listings)["pd"].mean() for model in models]))).mean() < 0.03


def test_a_score_that_only_drifts_with_time_does_not_seem_to_rank():
    book = observe(Marketplace(months=30, listings=0).book())
    book = book.with_columns(older=-pl.int_range(pl.len()) + np.random.default_rng(0).normal(0, 2000, book.height))
    defaulted = book["default_chance"].to_numpy()
    assert metrics.auc(defaulted, book["older"].to_numpy()) > 0.62
    assert metrics.auc(defaulted, metrics.among_equals(book, "older")) == pytest.approx(0.5, abs=0.04)


def test_a_lender_that_reports_arrears_a_month_later_gets_about_the_same_figures(quick):
    market = Marketplace(loans=12_000, listings=300, investors=0)
    book = market.book()
    is_just_late = (pl.col("status") == "late") & (pl.col("days_late") <= 30)
    later = book.with_columns(status=pl.when(is_just_late).then(pl.lit("current")).otherwise("status"))
    ours, theirs = (
        Bundle.fit(loans, model=quick).value(market.open_listings())["pd"].mean() for loans in (later, book)
    )
    assert ours == pytest.approx(theirs, rel=0.1)
