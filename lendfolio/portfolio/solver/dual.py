"""The Lagrangian dual of the problem with group caps.

Each constraint is a row, with a multiplier:

    Σ n_i = notes                 level, of either sign
    Σ excess_i n_i ≥ 0            premium ≥ 0
    −Σ_{i in g} n_i ≥ −cap_g      toll_g ≥ 0, for each group g

Together they offer loan i the price  level + premium × excess_i − Σ_{g has i} toll_g  for a note. If n is what the
loans supply at those prices, no allowed choice costs less than  relaxed cost(n) + multipliers · shortfall(n).
That bound is concave in the multipliers, and the shortfall is its slope.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.solver.problem import Problem

NOTES_ROW, TARGET_ROW, FIRST_GROUP_ROW = range(3)
INEQUALITIES = slice(TARGET_ROW, None)
GROUP_ROWS = slice(FIRST_GROUP_ROW, None)


@dataclass(frozen=True)
class Multipliers:
    by_row: Floats

    @classmethod
    def of(cls, level: float, premium: float, tolls: Floats) -> Self:
        return cls(np.r_[level, premium, tolls])

    @property
    def level(self) -> float:
        return self.by_row[NOTES_ROW]

    @property
    def premium(self) -> float:
        return self.by_row[TARGET_ROW]

    @property
    def tolls(self) -> Floats:
        return self.by_row[GROUP_ROWS]

    def price(self, problem: Problem) -> Floats:
        """What is offered for a note of each loan."""
        return self.level + self.premium * problem.excess - self.tolls[problem.groups].sum(axis=0)


class DualBound(NamedTuple):
    value: float
    slope: Floats  # in each multiplier


def shortfall(problem: Problem, n: Counts) -> Floats:
    """How far `n` is from meeting each row. Negative where it has room to spare."""
    return np.r_[problem.notes - n.sum(), -(problem.excess @ n), problem.use(n) - problem.caps]


def dual_bound(problem: Problem, multipliers: Multipliers) -> DualBound:
    supply = problem.supply(multipliers.price(problem))
    slope = shortfall(problem, supply)
    return DualBound(float(problem.relaxed_costs(supply).sum() + multipliers.by_row @ slope), slope)
