"""The choice of loans as an integer programme, counted in notes.

    minimise    Σ variance_i ((held_i + n_i)² − held_i²) − Σ reward_i n_i
                + (held_exposure + Σ loading_i n_i)² − held_exposure²
    subject to  Σ n_i = notes,   Σ excess_i n_i ≥ 0,   Σ_{i in g} n_i ≤ cap_g for each group g,
                n_i = 0 or least_i ≤ n_i ≤ room_i, and whole.

The k-th note of a loan costs more than the one before, so at any *price* offered for its notes a loan has a best
number to sell. Prices made of the constraints' multipliers give a lower bound, and show which notes are in doubt.
Prices know nothing of the second line, the common variance: they are for a `tangent`, which has it in `reward`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lendfolio.loans.arrays import Counts, Floats

Rows = slice | np.ndarray

EVERY = slice(None)
TOLERANCE = 0.002  # of the variance: the search ends once an answer is proven this close
TARGET_ROUNDING = 1e-11  # a note: a miss of the target this small is a rounding error
LEAST_VARIANCE = 1e-100  # lets a riskless loan supply all or nothing, without a division by zero


@dataclass(frozen=True)
class Problem:
    variance: Floats
    reward: Floats
    excess: Floats  # what a note earns above the target
    held: Floats
    least: Counts
    room: Counts
    groups: Counts  # kinds of cap × loans: the place in `caps` of each loan's group
    caps: Counts
    notes: int
    slack: float = 0.0  # a difference in cost too small to search for
    loading: Floats | None = None  # on the common factor, and never negative
    held_exposure: float = 0.0
    own: Callable[[Any], list[Any]] | None = None  # a user's cvxpy constraints on n, which `allows` does not check

    def __getitem__(self, rows: Rows) -> "Problem":
        by_loan = {
            name: getattr(self, name)[rows] for name in ("variance", "reward", "excess", "held", "least", "room")
        }
        loading = None if self.loading is None else self.loading[rows]
        return replace(self, groups=self.groups[:, rows], loading=loading, **by_loan)

    def exposure(self, n: np.ndarray) -> float:
        return 0.0 if self.loading is None else float(self.loading @ n)

    def tangent(self, at: float) -> "Problem":
        """The problem without a common part whose cost is this one's + at² − (exposure − at)²."""
        if self.loading is None:
            return self
        reward = self.reward - 2 * (self.held_exposure + at) * self.loading
        slack = self.slack + TOLERANCE * at * (at + 2 * self.held_exposure)
        return replace(self, reward=reward, slack=slack, loading=None)

    def added_variance(self, n: np.ndarray) -> float:
        exposure = self.exposure(n)
        return float(self.variance @ (n * (n + 2 * self.held))) + exposure * (exposure + 2 * self.held_exposure)

    def cost(self, n: np.ndarray) -> float:
        return self.added_variance(n) - float(self.reward @ n)

    def mean(self, gains: Floats, n: Counts) -> float:
        return float(gains @ n) / self.notes

    def tolerance(self, n: np.ndarray) -> float:
        return TOLERANCE * self.added_variance(n) + self.slack

    def relaxed_costs(self, n: np.ndarray, loans: Rows = EVERY) -> Floats:
        """Each loan's cost, with that of a minimum stake spread evenly over its notes, which makes it convex."""
        return n * (
            self.variance[loans] * (np.maximum(n, self.least[loans]) + 2 * self.held[loans]) - self.reward[loans]
        )

    def marginal(self, k: np.ndarray, loans: Rows = EVERY) -> Floats:
        """The relaxed cost of the k-th note: variance × (2k − 1 + 2 held) − reward, beyond the minimum stake."""
        least = self.least[loans]
        return (
            self.variance[loans] * (np.where(k > least, 2 * k - 1, least) + 2 * self.held[loans]) - self.reward[loans]
        )

    def supply(self, price: Floats | float) -> Counts:
        """How many of each loan's notes cost less than the price: by `marginal`, those with 2k − 1 < reach."""
        reach = (price + self.reward) / np.maximum(self.variance, LEAST_VARIANCE) - 2 * self.held
        count = np.minimum(np.maximum(np.ceil((reach - 1) / 2), self.least), self.room)
        return (count * (reach > self.least)).astype(np.int64)

    def use(self, n: np.ndarray) -> np.ndarray:
        """The notes in each group."""
        return np.bincount(self.groups.ravel(), np.tile(n, len(self.groups)), len(self.caps))

    def allows(self, n: np.ndarray) -> bool:
        return bool(
            n.sum() == self.notes
            and self.excess @ n >= -TARGET_ROUNDING * self.notes
            and ((n == 0) | ((n >= self.least) & (n <= self.room))).all()
            and (self.use(n) <= self.caps).all()
        )


class Solution(NamedTuple):
    n: Counts
    bound: float  # no allowed choice costs less


class Relaxation(NamedTuple):
    """The optimum when notes and minimum stakes may be split, with the prices that prove it."""

    n: np.ndarray
    bound: float
    price: Floats
    premium: float  # the part of the price that is paid for each unit of excess
    tolls: Floats | None = None  # what each group's cap takes off the price, if the caps were considered


class Steps(NamedTuple):
    """Notes that might be added (+1) or given up (−1), least regretted first. A minimum stake is one step."""

    loan: Counts
    k: Counts  # which of the loan's notes
    sign: Counts
    regret: Floats  # what the step adds to the relaxation's bound, at least
    beyond: float  # the least regret of any other step


def doubtful_steps(problem: Problem, n: Counts, price: Floats, count: int) -> Steps:
    """The `count` steps away from `n` whose cost is nearest to their price."""
    up, down = np.flatnonzero(n < problem.room), np.flatnonzero(n > 0)
    loan, sign = np.concatenate([up, down]), np.repeat([1, -1], [len(up), len(down)])
    k = np.maximum(n[loan] + (sign > 0), problem.least[loan])

    def nearest(loan: Counts, k: Counts, sign: Counts) -> tuple[Counts, Counts, Counts, Floats]:
        regret = sign * (problem.marginal(k, loan) - price[loan])
        rows = np.arange(len(k)) if len(k) <= count else np.flatnonzero(regret <= np.partition(regret, count)[count])
        rows = rows[np.argsort(regret[rows], kind="stable")[: count + 1]]
        return loan[rows], k[rows], sign[rows], regret[rows]

    # Regret grows with each further note of a loan, so only loans with a near first step can have near later ones.
    loan, k, sign, _ = nearest(loan, k, sign)
    further = k + sign * np.arange(min(count + 1, problem.room.max()))[:, None]
    depth, first = np.nonzero((further >= problem.least[loan]) & (further <= problem.room[loan]))
    loan, k, sign, regret = nearest(loan[first], further[depth, first], sign[first])
    beyond = max(regret[count], 0.0) if len(regret) > count else np.inf
    return Steps(loan[:count], k[:count], sign[:count], regret[:count], beyond)


def in_turn(sizes: Counts, total: int) -> Counts:
    """Take `total` from `sizes`, emptying each before the next."""
    return np.clip(total - (np.cumsum(sizes) - sizes), 0, sizes)
