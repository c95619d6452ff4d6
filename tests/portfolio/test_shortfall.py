"""The least expected shortfall, against every choice of a tiny market and against the outlook's own draws."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy import stats

from lendfolio.errors import SettingsError
from lendfolio.portfolio import PortfolioSettings, choose, outlook
from lendfolio.portfolio.outlook import LIKELIHOODS, by_economy


def worst_5_percent(shares, means, deviations):
    """By sorting a grid of economies and luck."""
    luck = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    returns = ((shares @ means)[:, None] + np.sqrt(shares**2 @ deviations**2)[:, None] * luck).ravel()
    order, chances = np.argsort(returns), np.repeat(LIKELIHOODS / len(luck), len(luck))
    return np.diff(np.minimum(np.r_[0, chances[order].cumsum()], 0.05)) @ returns[order] / 0.05


@pytest.mark.parametrize(("seed", "correlation"), [(0, 0.0), (1, 0.05), (2, 0.3)])
def test_it_is_the_best_of_all_choices(listings, forecast, seed, correlation):
    scores = listings(4, seed)
    target = scores["expected_return"].mean() - 0.002
    limits = {"budget": 150, "max_per_loan": 100, "target_return": target, "default_correlation": correlation}
    settings = PortfolioSettings(objective="least_shortfall", **limits)
    choices = np.array([n for n in itertools.product(range(5), repeat=4) if sum(n) == 6]) / 6
    choices = choices[choices @ scores["expected_return"].to_numpy() >= target]
    scenarios = by_economy(scores, forecast, settings)
    best = max(worst_5_percent(shares, *scenarios) for shares in choices)
    chosen = choose(scores, settings, forecast=forecast)
    amounts, proof = (
        scores.select("loan_id").join(chosen.orders, "loan_id", "left", maintain_order="left")["amount"],
        chosen.summary["optimality"],
    )
    assert worst_5_percent(amounts.fill_null(0).to_numpy() / 150, *scenarios) == pytest.approx(best, abs=1e-9)
    assert proof["value"] == pytest.approx(best, abs=3e-4)  # the grid cuts the tail short
    assert proof["value"] <= proof["bound"] <= best + 1e-3


@pytest.mark.parametrize("aim", [{"target_return": 0.05}, {"target_irr": 0.06, "state_cap": 0.26, "min_stake": 50}])
def test_the_outlook_shows_its_figure_which_beats_that_of_the_least_risk(listings, forecast, aim):
    scores, tails = listings(400), {}
    for objective in ("least_risk", "least_shortfall"):
        settings = PortfolioSettings(objective=objective, **aim)
        chosen = choose(scores, settings, forecast=forecast)
        tails[objective] = outlook(chosen.detailed, forecast, settings)["expected"]["worst_5_percent"]["mean_return"]
    assert chosen.summary["optimality"]["value"] == pytest.approx(tails["least_shortfall"], abs=0.001)
    assert chosen.summary["optimality"]["gap"] < 1e-4
    assert tails["least_shortfall"] > tails["least_risk"] + 0.001


def test_it_keeps_a_users_constraints_and_takes_riskless_loans(listings, forecast):
    settings = PortfolioSettings(objective="least_shortfall", budget=500, max_per_loan=200, target_return=0.0)
    scores = listings(8, hazard=pl.Series([0.0] * 4 + [0.004] * 4))
    assert choose(scores, settings, forecast=forecast).summary["risk"] < 1e-4
    chosen = choose(scores, settings, forecast=forecast, constraints=lambda amounts, _: amounts[:4] <= 50)
    assert chosen.detailed.filter(hazard=0)["amount"].to_list() == [50] * 4


def test_it_needs_the_model(listings):
    with pytest.raises(SettingsError, match="needs the model's cash flows"):
        choose(listings(10), PortfolioSettings(objective="least_shortfall"))
