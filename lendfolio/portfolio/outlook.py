"""What the money in a list of orders may do.

This is Vasicek's one-factor model. Defaults share a standard normal factor Z, the economy: given Z, a loan defaults
with chance Φ((Φ⁻¹(PD) + √ρ Z) / √(1 − ρ)), independently of the others. The largest orders are drawn one by one. Given
Z, the sum of the rest is close to normal, so it is drawn whole, which bounds the work and the memory.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from lendfolio.loans import Prospects
from lendfolio.loans.arrays import Floats
from lendfolio.loans.cashflows import added, irr
from lendfolio.portfolio.results import Outlook, Scenario
from lendfolio.settings.portfolio import PortfolioSettings
from lendfolio.valuation.forecast import Forecast, promised_cash

DRAWS = 10_000
DRAWN_SINGLY = 100
ECONOMIES = np.linspace(-4, 4, 65)
RECESSION = 2.0  # times the default hazard, in every month
BINS = 40
TAIL = DRAWS // 20  # the worst draws, whose mean is the expected shortfall


def outlook(orders: pl.DataFrame, forecast: Forecast, settings: PortfolioSettings) -> Outlook:
    """For `Portfolio.detailed`."""
    invested, correlation = float(orders["amount"].sum()), settings.default_correlation
    result = Outlook(invested=invested, correlation=correlation, expected=None, recession=None)
    if not invested:
        return result
    expected, recession = _Simulation(correlation), _Simulation(correlation)
    for chunk, prospects in forecast.prospects(orders.sort("amount", descending=True, maintain_order=True)):
        amount = chunk["amount"].to_numpy()
        worth = amount * promised_cash(chunk, prospects)[1]
        expected.add(amount, prospects, worth)
        recession.add(amount, replace(prospects, lifetimes=prospects.lifetimes.stressed(RECESSION)), worth)
    edges = np.histogram_bin_edges([expected.returns(invested), recession.returns(invested)], BINS)
    result["expected"], result["recession"] = expected.summary(invested, edges), recession.summary(invested, edges)
    return result


class _Simulation:
    """Sums over orders. Each outcome is a pair: the profit, and the profit for each year of scheduled life."""

    def __init__(self, correlation: float) -> None:
        from scipy.special import ndtri

        self.correlation = correlation
        self.random = np.random.default_rng(0)
        self.economy = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
        self.luck = self.random.standard_normal(DRAWS)
        self.singles_left = DRAWN_SINGLY
        self.singles = np.zeros((2, DRAWS))
        self.pool_mean, self.pool_variance = np.zeros((2, 2, len(ECONOMIES)))
        self.cash: Floats = np.zeros(0)
        self.yearly_profit = self.defaulting = 0.0

    def add(self, amount: Floats, prospects: Prospects, worth: Floats) -> None:
        """`worth` is each order's amount, times the factor that makes its hazards keep its promised return."""
        lifetimes, pd, cash = prospects.lifetimes, prospects.lifetimes.pd, prospects.cash_by_age()
        units = np.stack([np.ones(len(amount)), 1 / prospects.positions.contract.scheduled_life()])
        self.cash = added(self.cash, worth @ cash)
        self.yearly_profit += units[1] @ (worth * cash.sum(axis=1) - amount)
        self.defaulting += float(amount @ pd)

        profit = prospects.cash_by_ending() * worth[:, None] - amount[:, None]  # defaulted or repaid × orders × ages
        timing = np.stack([lifetimes.default, lifetimes.repay])
        timing /= np.maximum(timing.sum(axis=2, keepdims=True), 1e-300)
        chance = self._vasicek_pd(pd)

        singles = min(self.singles_left, len(amount))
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

    def _vasicek_pd(self, pd: Floats) -> Floats:
        """Orders × economies: the PD given the factor."""
        from scipy.special import ndtr, ndtri

        shifted = ndtri(np.clip(pd, 0, 1))[:, None] + np.sqrt(self.correlation) * ECONOMIES
        return ndtr(shifted / np.sqrt(1 - self.correlation))

    def _draws(self, unit: int) -> Floats:
        mean, variance = (
            np.interp(self.economy, ECONOMIES, pool[unit]) for pool in (self.pool_mean, self.pool_variance)
        )
        return self.singles[unit] + mean + np.sqrt(variance) * self.luck
