"""What the money in a list of orders may do.

Defaults share one standard normal factor Z, the economy: given Z, a loan defaults with chance
Φ((Φ⁻¹(pd) + √ρ Z) / √(1 − ρ)), independently of the others. The largest orders are drawn one by one. Given Z, the
sum of the rest is close to normal, so it is drawn whole, which bounds the work and the memory.
"""

from typing import Any

import numpy as np
import polars as pl

from lendfolio.loans import cashflows, schedule
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.schedule import Floats
from lendfolio.portfolio.forecast import Forecast, added
from lendfolio.settings.portfolio import PortfolioSettings

DRAWS = 10_000
DRAWN_SINGLY = 100
ECONOMIES = np.linspace(-4, 4, 65)
RECESSION = 2.0  # times the default hazard, in every month
BINS = 40


def outlook(orders: pl.DataFrame, forecast: Forecast, settings: PortfolioSettings) -> dict[str, Any]:
    """For `Portfolio.detailed`: the `expected` scenario and a `recession`, both None if there are no orders."""
    invested = float(orders["amount"].sum())
    result = {"invested": invested, "correlation": settings.default_correlation, "expected": None, "recession": None}
    if not invested:
        return result
    expected, recession = (_Scenario(forecast.economics, settings.default_correlation) for _ in range(2))
    for chunk, lifetimes in forecast.in_chunks(orders.sort("amount", descending=True, maintain_order=True)):
        worth = chunk["amount"].to_numpy() * forecast.promised_cash(chunk, lifetimes)[1]
        expected.add(chunk, lifetimes, worth)
        recession.add(chunk, lifetimes.stressed(RECESSION), worth)
    edges = np.histogram_bin_edges([expected.returns(invested), recession.returns(invested)], BINS)
    return result | {"expected": expected.summary(invested, edges), "recession": recession.summary(invested, edges)}


class _Scenario:
    """Sums over orders. Each outcome is a pair: the profit, and the profit for each year of scheduled life."""

    def __init__(self, economics: cashflows.Economics, correlation: float) -> None:
        from scipy.special import ndtri

        self.economics, self.correlation = economics, correlation
        self.random = np.random.default_rng(0)
        self.economy = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
        self.luck = self.random.standard_normal(DRAWS)
        self.singles_left = DRAWN_SINGLY
        self.singles = np.zeros((2, DRAWS))
        self.pool_mean, self.pool_variance = np.zeros((2, 2, len(ECONOMIES)))
        self.cash: Floats = np.zeros(0)
        self.yearly_profit = self.defaulting = 0.0

    def add(self, orders: pl.DataFrame, lifetimes: Lifetimes, worth: Floats) -> None:
        """`worth` is each order's amount, times the factor that makes its hazards keep its promised return."""
        amount, pd = orders["amount"].to_numpy(), lifetimes.pd
        units = np.stack([np.ones(orders.height), 1 / schedule.scheduled_life(*cashflows.terms(orders))])
        cash = cashflows.expected_cash_by_age(orders, lifetimes, self.economics)
        self.cash = added(self.cash, worth @ cash)
        self.yearly_profit += units[1] @ (worth * cash.sum(axis=1) - amount)
        self.defaulting += amount @ pd

        endings = cashflows.cash_by_ending(orders, lifetimes.default.shape[1], self.economics)
        profit = np.stack(endings) * worth[:, None] - amount[:, None]  # defaulted or repaid × orders × ages
        timing = np.stack([lifetimes.default, lifetimes.repay])
        timing /= np.maximum(timing.sum(axis=2, keepdims=True), 1e-300)
        chance = self._chance_of_default(pd)

        singles = min(self.singles_left, orders.height)
        self.singles_left -= singles
        for order in range(singles):
            defaults = self.random.random(DRAWS) < np.interp(self.economy, ECONOMIES, chance[order])
            ending = np.searchsorted(
                timing[:, order].cumsum(), self.random.random(DRAWS) + ~defaults * timing[0, order].sum()
            )
            self.singles += units[:, order, None] * profit[:, order].take(ending, mode="clip")

        mean, square = (np.einsum("eoa,eoa->eo", timing, profit**power)[:, singles:, None] for power in (1, 2))
        chance, units = chance[singles:], units[:, singles:]
        mean, square = (chance * moment[0] + (1 - chance) * moment[1] for moment in (mean, square))
        self.pool_mean += units @ mean
        self.pool_variance += units**2 @ np.maximum(square - mean**2, 0)

    def returns(self, invested: float) -> Floats:
        return self._draws(1) / invested

    def summary(self, invested: float, edges: Floats) -> dict[str, Any]:
        profits, returns, tail = np.sort(self._draws(0)), np.sort(self.returns(invested)), DRAWS // 20
        return {
            "expected_return": float(self.yearly_profit / invested),
            "irr": schedule.irr(np.r_[-invested, self.cash]),
            "profit": float(self.cash.sum() - invested),
            "default_rate": float(self.defaulting / invested),
            "risk": float(returns.std()),
            "chance_of_loss": float(np.mean(profits < 0)),
            "worst_5_percent": {
                "return_below": float(returns[tail]),
                "mean_return": float(returns[:tail].mean()),
                "mean_profit": float(profits[:tail].mean()),
            },
            "cash_by_month": np.trim_zeros(self.cash.round(2), "b").tolist(),
            "histogram": {"edges": edges.tolist(), "shares": (np.histogram(returns, edges)[0] / DRAWS).tolist()},
        }

    def _chance_of_default(self, pd: Floats) -> Floats:
        from scipy.special import ndtr, ndtri

        shifted = ndtri(np.clip(pd, 0, 1))[:, None] + np.sqrt(self.correlation) * ECONOMIES
        return ndtr(shifted / np.sqrt(1 - self.correlation))

    def _draws(self, unit: int) -> Floats:
        mean, variance = (
            np.interp(self.economy, ECONOMIES, pool[unit]) for pool in (self.pool_mean, self.pool_variance)
        )
        return self.singles[unit] + mean + np.sqrt(variance) * self.luck
