"""The outlook, against formulas and a direct simulation of every loan."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

from lendfolio.portfolio import PortfolioSettings, choose, outlook
from lendfolio.reports import describe_outlook
from lendfolio.valuation import forecast as forecasting


def columns(orders):
    amount, rate, term, hazard = orders.select("amount", "interest_rate", "term_months", "hazard").to_numpy().T
    payment = amount * rate / 12 / (1 - (1 + rate / 12) ** -term)
    return amount, payment, term, hazard, (payment * term - amount) / (amount * rate)


def simulate(orders, correlation, stress, draws=20_000):
    """Each draw's profit and return: the economy and its own luck decide if a loan defaults, and its hazard when."""
    rng, (amount, payment, term, hazard, life) = np.random.default_rng(1), columns(orders)
    survival, shape = 1 - stress * hazard, (draws, orders.height)
    pd = 1 - survival**term
    health = np.sqrt(correlation) * rng.normal(size=(draws, 1)) + np.sqrt(1 - correlation) * rng.normal(size=shape)
    payments = np.where(health < stats.norm.ppf(pd), np.log1p(-pd * rng.random(shape)) // np.log(survival), term)
    profits = payments * payment - amount
    return profits.sum(axis=1), (profits / life).sum(axis=1) / amount.sum()


@pytest.mark.parametrize(("count", "correlation"), [(20, 0.05), (300, 0.0), (300, 0.2)])
def test_risk_and_tails_match_a_direct_simulation(listings, forecast, count, correlation):
    orders = listings(count).with_columns(amount=pl.col("available") // 1000 * 25 + 25)
    result = outlook(orders, forecast, PortfolioSettings(default_correlation=correlation))
    for name, stress in {"expected": 1, "recession": 2}.items():
        ours, (profits, returns) = result[name], simulate(orders, correlation, stress)
        tail, spread = len(returns) // 20, returns.std()
        assert ours["expected_return"] == pytest.approx(returns.mean(), abs=0.03 * spread)
        assert ours["risk"] == pytest.approx(spread, rel=0.03)
        assert ours["chance_of_loss"] == pytest.approx(np.mean(profits < 0), abs=0.015)
        worst = ours["worst_5_percent"]
        assert worst["return_below"] == pytest.approx(np.quantile(returns, 0.05), abs=0.1 * spread)
        assert worst["mean_return"] == pytest.approx(np.sort(returns)[:tail].mean(), abs=0.1 * spread)
        assert worst["mean_profit"] == pytest.approx(np.sort(profits)[:tail].mean(), abs=0.1 * profits.std())
        assert sum(ours["histogram"]["shares"]) == pytest.approx(1)


def test_many_equal_loans_have_the_tail_of_vasiceks_formula(listings, forecast):
    orders = listings(20_000, amount=25.0, interest_rate=0.12, term_months=36, hazard=0.004)
    _, payment, _, _, life = (column[0] for column in columns(orders))
    ends = 0.004 * 0.996 ** np.arange(36)
    pd, paid_if_default = ends.sum(), ends @ np.arange(36) / ends.sum()

    def earned(economy):
        defaults = stats.norm.cdf((stats.norm.ppf(pd) + np.sqrt(0.1) * economy) / np.sqrt(0.9))
        return (payment * (36 - defaults * (36 - paid_if_default)) - 25) / (25 * life)

    worst = outlook(orders, forecast, PortfolioSettings(default_correlation=0.1))["expected"]["worst_5_percent"]
    cut = stats.norm.ppf(0.95)
    assert worst["return_below"] == pytest.approx(earned(cut), abs=5e-4)
    shortfall = integrate.quad(lambda economy: earned(economy) * stats.norm.pdf(economy), cut, 9)[0] / 0.05
    assert worst["mean_return"] == pytest.approx(shortfall, abs=5e-4)


@pytest.mark.parametrize(("name", "hazard"), [("expected", 0.004), ("recession", 0.008)])
def test_cash_and_irr_of_a_constant_hazard(listings, forecast, name, hazard):
    """Each payment comes with chance (1 − h)^month, so the monthly IRR is (1 + rate / 12)(1 − h) − 1."""
    orders = listings(3, amount=1000.0, interest_rate=0.12, term_months=36, hazard=0.004)
    scenario = outlook(orders, forecast, PortfolioSettings())[name]
    assert scenario["cash_by_month"] == pytest.approx(3 * 33.2143 * (1 - hazard) ** np.arange(1, 37), abs=0.006)
    assert scenario["irr"] == pytest.approx((1.01 * (1 - hazard)) ** 12 - 1)
    assert scenario["default_rate"] == pytest.approx(1 - (1 - hazard) ** 36)


def test_the_outlook_agrees_with_the_orders_even_where_the_valuation_differs_from_the_hazards(listings, forecast):
    scores, settings = listings(200).with_columns(pl.col("expected_return") - 0.01), PortfolioSettings()
    portfolio = choose(scores, settings, forecast=forecast)
    result = outlook(portfolio.detailed, forecast, settings)
    for figure in ("expected_return", "irr"):
        assert result["expected"][figure] == pytest.approx(portfolio.summary[figure])
    assert json.dumps(result, allow_nan=False) == json.dumps(outlook(portfolio.detailed, forecast, settings))
    assert f"{result['recession']['irr']:.2%}" in describe_outlook(result)


def test_the_model_sees_a_loans_own_amount_and_not_the_orders(listings, forecast):
    seen = set()

    def lifetimes(loans):
        seen.update(loans["amount"])
        return forecast.lifetimes(loans)

    watched, settings = forecasting.Forecast(lifetimes, forecast.economics), PortfolioSettings()
    outlook(choose(listings(40), settings, forecast=watched).detailed, watched, settings)
    assert seen == {10_000}


def test_loans_that_cannot_default_cannot_lose(listings, forecast):
    result = outlook(listings(150, hazard=0.0), forecast, PortfolioSettings())
    assert result["recession"]["chance_of_loss"] == 0
    assert result["recession"]["risk"] == pytest.approx(0, abs=1e-8)


def test_no_orders_have_no_outlook(listings, forecast):
    assert "no outlook" in describe_outlook(outlook(listings(5).clear(), forecast, PortfolioSettings()))
