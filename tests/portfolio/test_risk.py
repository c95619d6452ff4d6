"""The one risk: against formulas, against the outlook, and the same wherever it is stated."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from lendfolio.account import owned_from
from lendfolio.account.user_files import choose_from_files
from lendfolio.errors import InputError
from lendfolio.portfolio import PortfolioSettings, choose, describe, frontier, outlook
from lendfolio.portfolio.risk import Loadings
from lendfolio.reading import DataSettings

INDEPENDENT = PortfolioSettings(risk_model="independent")


def unsure(forecast, error):
    """A model that knows five-year loans less well than the others."""
    return replace(forecast, hazard_error=lambda loans, _: error * np.where(loans["term_months"] == 60, 1, 0.3))


def one_loan(pd, error=0.0):
    return pl.DataFrame({"risk": np.sqrt([pd * (1 - pd)]), "pd": pd, "default_loss": 1.0, "hazard_error": error})


@pytest.mark.parametrize("pd", [0.005, 0.1, 0.7])
@pytest.mark.parametrize("correlation", [0.02, 0.3])
def test_the_economys_part_is_the_covariance_of_two_defaults(pd, correlation):
    loadings = Loadings.of(one_loan(pd), PortfolioSettings(default_correlation=correlation))
    both = stats.multivariate_normal.cdf(
        stats.norm.ppf([pd, pd]), cov=[[1, correlation], [correlation, 1]], abseps=1e-10
    )
    assert loadings.economy[0] ** 2 == pytest.approx(both - pd**2, rel=1e-3)
    assert loadings.risk(np.ones(1)) == pytest.approx(np.sqrt(pd * (1 - pd)))


@pytest.mark.parametrize("pd", [0.02, 0.3])
def test_the_models_part_is_what_an_error_in_the_hazard_does_to_pd(pd):
    parts = Loadings.of(one_loan(pd, 0.1), PortfolioSettings(default_correlation=0)).parts(np.ones(1))
    factors = np.exp(0.1 * stats.norm.ppf((np.arange(5000) + 0.5) / 5000))
    assert parts["model"] == pytest.approx(np.std(1 - (1 - pd) ** factors), rel=0.02)
    assert parts["economy"] == 0


@pytest.mark.parametrize(("count", "budget"), [(30, 500), (600, 50_000)])
@pytest.mark.parametrize("error", [0, 0.4])
@pytest.mark.parametrize("model", [{}, {"default_correlation": 0.15}, {"risk_model": "independent"}])
def test_the_outlook_has_the_risk_of_the_headline(listings, forecast, count, budget, error, model):
    """Even where the valuation disagrees with the hazards. 10,000 draws give a deviation to about 1%."""
    scores = listings(count).with_columns(pl.col("risk") * 1.25, pl.col("expected_return") - 0.01)
    forecast, settings = unsure(forecast, error), PortfolioSettings(budget=budget, **model)
    portfolio = choose(scores, settings, forecast=forecast)
    simulated = outlook(portfolio.detailed, forecast, settings)["expected"]
    assert simulated["risk"] == pytest.approx(portfolio.summary["risk"], rel=0.025)


def test_every_figure_rests_on_the_same_risk(listings, forecast):
    scores = unsure(forecast, 0.3).with_exposure(listings(300))
    summary = choose(scores, PortfolioSettings(target_return=0.075)).summary
    risk, parts = summary["risk"], summary["risk_parts"]
    assert min(parts.values()) > 0
    assert np.linalg.norm(list(parts.values())) == pytest.approx(risk)
    assert all(f"{part:.2%}" in describe(summary) for part in parts.values())
    assert summary["account_risk"] == pytest.approx(risk)
    assert summary["optimality"]["value"] == pytest.approx((risk * summary["invested"]) ** 2)
    assert summary["sharpe"] == pytest.approx((summary["expected_return"] - 0.025) / risk)
    limited = choose(scores, PortfolioSettings(objective="most_return", max_risk=risk)).summary
    assert limited["expected_return"] == pytest.approx(summary["expected_return"], abs=1e-4)
    curve = frontier(scores, PortfolioSettings())
    assert np.interp(0.075, curve["expected_return"], curve["risk"]) == pytest.approx(risk, rel=0.01)


def test_more_loans_take_away_only_the_luck(listings, forecast):
    alike = {"interest_rate": 0.14, "term_months": 60, "hazard": 0.004}
    few, many = (
        choose(listings(count, **alike), PortfolioSettings(budget=25 * count), forecast=unsure(forecast, 0.2)).summary
        for count in (20, 2000)
    )
    assert many["risk_parts"] == pytest.approx(few["risk_parts"] | {"luck": few["risk_parts"]["luck"] / 10}, rel=0.02)


def test_the_independent_model_is_that_of_scores_with_nothing_more(listings, forecast):
    scores = listings(200)
    asked, bare = choose(forecast.with_exposure(scores), INDEPENDENT), choose(scores, PortfolioSettings())
    assert asked.summary == bare.summary
    assert asked.summary["risk"] == pytest.approx(np.linalg.norm(bare.orders["amount"] * bare.orders["risk"]) / 15_000)
    assert "independent" in describe(bare.summary)


def test_a_file_of_scores_may_state_the_exposures(listings, forecast, tmp_path):
    scores, settings = unsure(forecast, 0.2).with_exposure(listings(100)), PortfolioSettings()
    scores.write_csv(tmp_path / "scores.csv")
    summary = choose_from_files(tmp_path / "scores.csv", None, settings, DataSettings()).summary
    assert summary["risk_parts"] == pytest.approx(choose(scores, settings).summary["risk_parts"])
    with pytest.raises(InputError, match="pd is above 1"):
        choose(scores.with_columns(pl.col("pd") * 100), settings)
    with pytest.raises(InputError, match="hazard_error is empty or negative"):
        choose(scores.with_columns(hazard_error=None), settings)


def test_yesterdays_orders_share_todays_economy(listings, forecast):
    """They are in neither the book nor the listings, so only the ledger's `risk` is known of them."""
    today = forecast.with_exposure(listings(300))
    earlier = choose(today.with_columns(loan_id="old" + pl.col("loan_id")), PortfolioSettings())
    later = choose(today, PortfolioSettings(budget=30_000), owned_from(earlier.detailed, today))
    both = pl.concat([earlier.detailed, later.detailed])
    exact = Loadings.of(both, PortfolioSettings()).risk(both["amount"].to_numpy())
    assert later.summary["account_risk"] == pytest.approx(exact, rel=0.1)


def test_a_running_loan_is_exposed_for_the_months_that_it_has_left(book, forecast):
    stakes = pl.DataFrame({"loan_id": ["current"], "amount": 100.0})
    held = owned_from(stakes, None, book.with_columns(hazard=0.01), unsure(forecast, 0.5)).positions.row(0, named=True)
    assert (held["pd"], held["hazard_error"]) == pytest.approx((1 - 0.99**24, 0.15))
    assert 0 < held["default_loss"] * np.sqrt(held["pd"] * (1 - held["pd"])) < held["risk"]


def test_there_may_be_nothing_to_buy(listings, forecast):
    assert choose(listings(5).clear(), PortfolioSettings(), forecast=forecast).summary["risk_parts"] is None
