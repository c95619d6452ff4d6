"""What the money in a list of orders may do.

This simulates the model that `risk` states, so the deviation of its outcomes is the portfolio's risk. Given the common
factor Z, loans end independently, each at a time that its hazards give. The valuation has the last word on a loan's
risk, as on its return: outcomes are stretched about their mean given Z, until they have the loan's `luck`.

The largest orders are drawn one by one. Given Z, the sum of the rest is close to normal, so it is drawn whole, which
bounds the work and the memory.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lendfolio.loans import Prospects
from lendfolio.loans.arrays import Floats
from lendfolio.loans.cashflows import added, irr
from lendfolio.loans.tables import as_polars
from lendfolio.portfolio.results import Outlook, Scenario
from lendfolio.portfolio.risk import Loadings, correlations, default_threshold
from lendfolio.settings.portfolio import PortfolioSettings
from lendfolio.valuation.forecast import Forecast, promised_cash

DRAWS = 10_000
DRAWN_SINGLY = 100
ECONOMIES = np.linspace(-4, 4, 65)
LIKELIHOODS = np.exp(-(ECONOMIES**2) / 2) / np.exp(-(ECONOMIES**2) / 2).sum()
RECESSION = 2.0  # times the default hazard, in every month
BINS = 40
CERTAIN = 1e-6  # a return with less deviation has only rounding errors to stretch
TAIL = DRAWS // 20  # the worst draws, whose mean is the expected shortfall


def outlook(orders: Any, forecast: Forecast, settings: PortfolioSettings) -> Outlook:
    """For `Portfolio.detailed`."""
    orders = as_polars(orders)
    invested, is_correlated = float(orders["amount"].sum()), settings.risk_model == "correlated"
    correlation = settings.default_correlation if is_correlated else 0.0
    result = Outlook(
        invested=invested, correlation=correlation, counts_model_error=is_correlated, expected=None, recession=None
    )
    if not invested:
        return result
    expected, recession = _Simulation(), _Simulation()
    for usual, stretch in _endings(orders.sort("amount", descending=True, maintain_order=True), forecast, settings):
        stressed = replace(usual.prospects, lifetimes=usual.prospects.lifetimes.stressed(RECESSION))
        expected.add(usual, stretch)
        recession.add(_Endings.of(usual.amount, usual.worth, stressed, usual.correlation), stretch)
    edges = np.histogram_bin_edges([expected.returns(invested), recession.returns(invested)], BINS)
    result["expected"], result["recession"] = expected.summary(invested, edges), recession.summary(invested, edges)
    return result


def by_economy(listings: pl.DataFrame, forecast: Forecast, settings: PortfolioSettings) -> tuple[Floats, Floats]:
    """Listings × `ECONOMIES`: the mean and the deviation of each one's return, as the expected scenario draws it."""
    means, deviations = [], []
    for usual, stretch in _endings(listings.with_columns(listed_amount="amount", amount=1.0), forecast, settings):
        means.append(usual.mean / usual.years[:, None])
        deviations.append(np.sqrt(usual.variance) * (stretch / usual.years)[:, None])
    return np.vstack(means), np.vstack(deviations)


def _endings(
    orders: pl.DataFrame, forecast: Forecast, settings: PortfolioSettings
) -> Iterator[tuple["_Endings", Floats]]:
    """Chunk by chunk, with the stretch that gives each order its `luck`."""
    is_correlated = settings.risk_model == "correlated"
    for chunk, prospects in forecast.prospects(forecast.with_exposure(orders)):
        amount, pd = chunk["amount"].to_numpy(), prospects.lifetimes.pd
        error = chunk["hazard_error"].to_numpy() * is_correlated
        shared = correlations(pd, default_threshold(pd), error, settings.default_correlation * is_correlated)
        usual = _Endings.of(amount, amount * promised_cash(chunk, prospects)[1], prospects, shared)
        yield usual, usual.stretch_to(amount * Loadings.of(chunk, settings).luck)


class _Endings(NamedTuple):
    """How some orders may end, and the profit of each ending."""

    amount: Floats
    worth: Floats  # the amount, times the factor that makes the hazards keep the promised return
    prospects: Prospects
    correlation: Floats
    profit: Floats  # defaulted or repaid × orders × ages
    timing: Floats  # the same: the chance of each age, given the kind of ending
    chance: Floats  # orders × economies: of default, given the factor
    mean: Floats  # the same: of the profit
    variance: Floats

    @classmethod
    def of(cls, amount: Floats, worth: Floats, prospects: Prospects, correlation: Floats) -> "_Endings":
        from scipy.special import ndtr, ndtri

        lifetimes = prospects.lifetimes
        profit = prospects.cash_by_ending() * worth[:, None] - amount[:, None]
        timing = np.stack([lifetimes.default, lifetimes.repay])
        timing /= np.maximum(timing.sum(axis=2, keepdims=True), 1e-300)
        shifted = ndtri(np.clip(lifetimes.pd, 0, 1))[:, None] + np.sqrt(correlation)[:, None] * ECONOMIES
        chance = ndtr(shifted / np.sqrt(1 - correlation)[:, None])
        by_ending = (np.einsum("eoa,eoa->eo", timing, profit**power)[..., None] for power in (1, 2))
        mean, square = (chance * moment[0] + (1 - chance) * moment[1] for moment in by_ending)
        return cls(amount, worth, prospects, correlation, profit, timing, chance, mean, np.maximum(square - mean**2, 0))

    @property
    def years(self) -> Floats:
        return self.prospects.positions.contract.scheduled_life()

    def stretch_to(self, luck: Floats) -> Floats:
        """The factor on each order's own surprises that gives its yearly profit this deviation."""
        own = np.sqrt(self.variance @ LIKELIHOODS) / self.years
        return np.divide(luck, own, out=np.ones(len(own)), where=own > CERTAIN * self.amount)


class _Simulation:
    """Sums over orders. Each outcome is a pair: the profit, and the profit for each year of scheduled life."""

    def __init__(self) -> None:
        from scipy.special import ndtri

        self.random = np.random.default_rng(0)
        self.economy = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
        self.luck = self.random.standard_normal(DRAWS)
        self.singles_left = DRAWN_SINGLY
        self.surprises = np.zeros((2, DRAWS))  # of the orders that are drawn singly
        self.mean, self.pool_variance = np.zeros((2, 2, len(ECONOMIES)))
        self.cash: Floats = np.zeros(0)
        self.yearly_profit = self.defaulting = 0.0

    def add(self, orders: _Endings, stretch: Floats) -> None:
        amount, timing, cash = orders.amount, orders.timing, orders.prospects.cash_by_age()
        units = np.stack([np.ones(len(amount)), 1 / orders.years])
        self.cash = added(self.cash, orders.worth @ cash)
        self.yearly_profit += units[1] @ (orders.worth * cash.sum(axis=1) - amount)
        self.defaulting += float(amount @ orders.prospects.lifetimes.pd)
        self.mean += units @ orders.mean

        singles, stretched = min(self.singles_left, len(amount)), units * stretch
        self.singles_left -= singles
        for order in range(singles):
            defaults = self.random.random(DRAWS) < self._in_each_draw(orders.chance[order])
            ending = np.searchsorted(
                timing[:, order].cumsum(), self.random.random(DRAWS) + ~defaults * timing[0, order].sum()
            )
            profit = orders.profit[:, order].take(ending, mode="clip")
            self.surprises += stretched[:, order, None] * (profit - self._in_each_draw(orders.mean[order]))
        self.pool_variance += stretched[:, singles:] ** 2 @ orders.variance[singles:]

    def returns(self, invested: float) -> Floats:
        return self._draws(1) / invested

    def summary(self, invested: float, edges: Floats) -> Scenario:
        profits, returns = np.sort(self._draws(0)), np.sort(self.returns(invested))
        return {
            "expected_return": float(self.yearly_profit / invested),
            "irr": irr(np.r_[-invested, self.cash]),
            "profit": float(self.cash.sum() - invested),
            "default_rate": float(self.defaulting / invested),
            "risk": float(returns.std()),
            "chance_of_loss": float(np.mean(profits < 0)),
            "worst_5_percent": {
                "return_below": float(returns[TAIL]),
                "mean_return": float(returns[:TAIL].mean()),
                "mean_profit": float(profits[:TAIL].mean()),
            },
            "cash_by_month": np.trim_zeros(self.cash.round(2), "b").tolist(),
            "histogram": {"edges": edges.tolist(), "shares": (np.histogram(returns, edges)[0] / DRAWS).tolist()},
        }

    def _in_each_draw(self, by_economy: Floats) -> Floats:
        return np.interp(self.economy, ECONOMIES, by_economy)

    def _draws(self, unit: int) -> Floats:
        pool = np.sqrt(self._in_each_draw(self.pool_variance[unit])) * self.luck
        return self._in_each_draw(self.mean[unit]) + self.surprises[unit] + pool
