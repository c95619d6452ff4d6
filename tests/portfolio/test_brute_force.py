"""Every way of asking, against all the portfolios that a tiny market allows."""

import itertools
from functools import partial

import numpy as np
import polars as pl
import pytest

from lendfolio.account import owned_from
from lendfolio.errors import InfeasibleError
from lendfolio.portfolio import PortfolioSettings, best_return, choose
from lendfolio.portfolio.risk import Loadings

SEEDS = range(120)


class TinyMarket:
    """Half the markets have round figures, so that ties, zero risks and exact fits are common.

    Where defaults are correlated, the common part ranges from nothing to all of a loan's risk.
    """

    def __init__(self, seed, is_correlated):
        self.rng = rng = np.random.default_rng(seed)
        count, digits = rng.integers(1, 7), rng.choice([0, 6])
        self.returns = np.round(rng.uniform(-1, 6, count), digits) / 50
        self.risk = np.round(rng.uniform(0, 3, count), digits) / 10
        available, grade, state = rng.integers(10, 150, count), rng.choice(["A", "B"], count), rng.integers(0, 3, count)
        columns = {"expected_return": self.returns, "risk": self.risk, "available": available}
        self.scores = pl.DataFrame({"loan_id": np.arange(count), **columns, "grade": grade, "state": state})
        luck, common = self.risk, np.zeros(count)
        if is_correlated:
            other = np.random.default_rng(seed + 1)
            pd, loss, error = np.round(other.uniform(0, 3, (3, count)), digits)
            self.scores = self.scores.with_columns(pd=pd / 8, default_loss=3 * loss * self.risk, hazard_error=error / 5)
            loadings = Loadings.of(self.scores, PortfolioSettings())
            luck, common = loadings.luck, loadings.common
        self.held = rng.choice([0, 0, 10, 25, 60], count) * (rng.random() < 0.4)
        self.owned = owned_from(pl.DataFrame({"loan_id": np.arange(count), "amount": self.held}), self.scores)
        budget, least, cap = (
            self.held.sum() + rng.integers(30, 330),
            rng.choice([25, 25, 40, 75]),
            rng.integers(75, 140),
        )
        grade_cap, state_cap = rng.choice([1, 1, 0.6, 0.45]), rng.choice([1, 1, 0.5, 0.35])
        self.limits = {"budget": budget, "min_stake": least, "max_per_loan": cap}
        self.limits |= {name: cap for name, cap in {"grade_cap": grade_cap, "state_cap": state_cap}.items() if cap < 1}

        amounts = np.array(list(itertools.product(*(range(0, top + 1, 25) for top in available))))
        allowed = ((amounts == 0) | ((amounts >= least) & (amounts + self.held <= cap))).all(axis=1)
        allowed &= amounts.sum(axis=1) <= budget - self.held.sum()
        for values, share in ((grade, grade_cap), (state, state_cap)):
            for value in set(values):
                added = amounts @ (values == value)
                allowed &= (added == 0) | (added + self.held @ (values == value) <= share * budget + 1e-9)
        self.invested = amounts[allowed].sum(axis=1).max()
        self.choices = amounts[allowed & (amounts.sum(axis=1) == self.invested)]

        account = self.choices + self.held
        self.gain = self.choices @ self.returns / max(self.invested, 1)
        self.variance = account**2 @ luck**2 + (account @ common) ** 2
        self.account_risk = np.sqrt(self.variance) / max(account[0].sum(), 1)
        self.sharpe = account @ (self.returns - 0.025) / np.sqrt(np.maximum(self.variance, 1e-20))

    def ask(self, how=choose, **aim):
        """The place among `choices` of the answer, which must be one of them, and its proof."""
        portfolio = how(self.scores, PortfolioSettings(**self.limits, **aim), self.owned)
        amounts = np.zeros(len(self.risk))
        amounts[portfolio.orders["loan_id"].cast(int).to_numpy()] = portfolio.orders["amount"]
        (place,) = np.flatnonzero((self.choices == amounts).all(axis=1))
        assert portfolio.summary["invested"] == self.invested
        assert portfolio.summary["account_risk"] == pytest.approx(self.account_risk[place])
        return place, portfolio.summary["optimality"]


@pytest.fixture(params=[False, True], ids=["independent", "correlated"])
def is_correlated(request):
    return request.param


@pytest.fixture(params=SEEDS)
def market(request, is_correlated):
    markets = (TinyMarket(seed, is_correlated) for seed in itertools.count(1000 * request.param))
    return next(market for market in markets if market.invested)


def test_least_risk(market):
    exact_fit = market.rng.random() < 0.3
    target = (
        market.rng.choice(market.gain)
        if exact_fit
        else market.rng.uniform(market.gain.min(), market.gain.max() + 0.003)
    )
    meets = market.gain >= target - 1e-14
    if not meets.any():
        with pytest.raises(InfeasibleError, match=f"is {np.floor(market.gain.max() * 1e4 + 1e-9) / 1e4:.2%}"):
            market.ask(target_return=target)
        return
    place, proof = market.ask(target_return=target)
    best = market.variance[meets].min()
    assert meets[place]
    assert proof["value"] == pytest.approx(market.variance[place])
    assert proof["bound"] <= best + 1e-6
    assert market.variance[place] <= 1.005 * proof["bound"] + 1e-6


def test_most_return(market):
    limit = market.rng.uniform(0.95 * market.account_risk.min(), 1.05 * market.account_risk.max())
    within = market.account_risk <= limit
    if not within.any():
        with pytest.raises(InfeasibleError, match="the least these listings allow"):
            market.ask(objective="most_return", max_risk=limit)
        return
    place, proof = market.ask(objective="most_return", max_risk=limit)
    assert within[place]
    assert market.gain[within].max() <= proof["bound"] + 1e-9
    assert market.gain[place] >= market.gain[within].max() - 2e-6


def test_best_sharpe(market):
    if market.sharpe.max() <= 1e-12:
        with pytest.raises(InfeasibleError, match="risk-free"):
            market.ask(objective="best_sharpe")
        return
    place, proof = market.ask(objective="best_sharpe")
    assert market.sharpe[place] >= 0.995 * market.sharpe.max() or market.variance[place] == 0
    if market.variance.min() > 0:
        assert market.sharpe.max() <= proof["bound"] * (1 + 1e-9)
        assert proof["gap"] <= 0.005


def test_best_return(market):
    place, _ = market.ask(best_return)
    tops = market.gain >= market.gain.max() - 1e-14
    assert tops[place]
    assert market.variance[place] <= 1.005 * market.variance[tops].min()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("objective", ["least_risk", "most_return", "best_sharpe"])
def test_a_users_own_constraint(seed, objective):
    markets = (TinyMarket(each, is_correlated=seed % 2) for each in itertools.count(1000 * seed))
    market = next(each for each in markets if len(each.choices) > 20 and each.variance.min() > 0 < each.sharpe.min())
    limit, target = np.median(market.account_risk), np.quantile(market.gain, 0.3)
    aim, meets, merit = {
        "least_risk": ({"target_return": target}, market.gain >= target - 1e-14, 1 / market.variance),
        "most_return": ({"max_risk": limit}, market.account_risk <= limit + 1e-12, 1 + 1000 * market.gain),
        "best_sharpe": ({}, np.isfinite(market.sharpe), market.sharpe),
    }[objective]
    # The best choice is ruled out, and at least one that meets the aim is not.
    weights = market.rng.normal(size=len(market.risk))
    free, other = (market.choices[meets][place] @ weights for place in np.argsort(merit[meets])[[-1, 0]])
    weights, cut = weights * np.sign(free - other), np.sign(free - other) * (free + other) / 2
    meets &= market.choices @ weights <= cut

    def own(amounts, listings):
        return [amounts @ weights[listings["loan_id"].cast(int)] <= cut]

    place, _ = market.ask(partial(choose, constraints=own), objective=objective, **aim)
    assert meets[place]
    assert merit[place] >= 0.995 * merit[meets].max()
