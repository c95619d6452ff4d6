"""What a listing is given beside its return: its IRR, and its exposure to the model's error."""

import numpy as np
import polars as pl
import pytest

from lendfolio.loans import Lifetimes
from lendfolio.loans.cashflows import irr, irr_of_each
from lendfolio.portfolio import PortfolioSettings, choose
from lendfolio.risk.support import EXTRAPOLATION_ERROR, Support


def test_many_irrs_at_once_agree_with_one_at_a_time():
    rng = np.random.default_rng(0)
    cash = rng.random((200, 65)) * (np.arange(65) < rng.integers(1, 66, (200, 1)))
    cash *= rng.uniform(0.55, 1.45, (200, 1)) / cash.sum(axis=1, keepdims=True)
    cash[0] = 0
    assert irr_of_each(cash) == pytest.approx([irr(np.r_[-1, row]) for row in cash], rel=1e-6, abs=1e-7)


def test_a_listings_irr_is_that_of_a_portfolio_of_it_alone(fitted, market):
    scores = fitted.score(market.open_listings())
    anything = PortfolioSettings(budget=25, target_return=-0.5, keep_flagged=True)
    for listing in scores.head(5).iter_slices(1):
        portfolio = choose(listing, anything, forecast=fitted.forecast)
        assert portfolio.orders["irr"].item() == pytest.approx(portfolio.summary["irr"], abs=1e-6)
        assert portfolio.summary["risk"] == pytest.approx(listing["risk"].item())


def test_scores_carry_all_that_the_risk_needs(fitted, market):
    scores, settings = fitted.score(market.open_listings()), PortfolioSettings(target_return=0.03)
    alone = choose(scores, settings).summary
    derived = choose(scores.drop("default_loss", "hazard_error"), settings, forecast=fitted.forecast).summary
    assert min(alone["risk_parts"].values()) > 0
    assert alone["risk_parts"] == pytest.approx(derived["risk_parts"], rel=0.01)
    assert scores["hazard_error"].min() >= fitted.card["statuses"]["defaulted"] ** -0.5 - 1e-6


@pytest.mark.parametrize("defaults", [25, 10_000])
def test_the_hazards_error_grows_for_a_thin_history_and_for_ages_never_seen(defaults):
    support = Support({}, {}, [], oldest_age={"36": 36, "60": 15}, defaults=defaults)
    terms = np.array([36, 60, 48])
    evenly = 0.1 * (np.arange(60) < terms[:, None]) / terms[:, None]
    error = support.hazard_error(pl.DataFrame({"term_months": terms}), Lifetimes(evenly, 9 * evenly))
    assert error == pytest.approx(np.hypot(defaults**-0.5, np.array([0, 0.75, 1]) * EXTRAPOLATION_ERROR))
