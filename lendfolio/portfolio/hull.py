"""The choice that scores best on its gain and its variance, for a score that is quasi-convex in the two.

The best then lies on the convex hull of (gain, variance). Minimising variance − weight × gain gives a point of the hull
and a line that no choice lies below. Between two such points, no choice beats the corner where their lines cross.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.solver.problem import Problem
from lendfolio.portfolio.solver.search import improve

SAME_WEIGHT = 1e-9  # relative: a tangent this near to its neighbour's slope finds nothing new


class Best(NamedTuple):
    n: Counts
    value: float
    bound: float  # no allowed choice scores more


def best_on_hull(
    problem: Problem,
    gains: Floats,
    top: Best,
    score: Callable[[float, float], float],
    worth_seeking: Callable[[float], float],
) -> Best:
    """`top` has the highest mean gain. Given the best score so far, `worth_seeking` is the least that is better."""

    def scored(n: Counts) -> float:
        return score(float(gains @ n), problem.added_variance(n))

    def touch(weight: float, near: Counts | None = None) -> _Tangent:
        n, bound = improve(replace(problem, reward=weight * gains), top.n, near)
        return _Tangent(weight, bound, float(gains @ n), problem.added_variance(n), n)

    def between(left: _Tangent, right: _Tangent) -> _Stretch:
        gain = top.bound * problem.notes
        if np.isfinite(right.weight):
            gain = min(gain, (left.floor - right.floor) / (right.weight - left.weight))
        return _Stretch(-score(gain, left.floor + left.weight * gain), left, right)

    safest = touch(0.0)
    steepest = _Tangent(np.inf, 0.0, float(gains @ top.n), problem.added_variance(top.n), top.n)
    best, bound, stretches = max(safest.n, top.n, key=scored), -np.inf, [between(safest, steepest)]
    while stretches and stretches[0].ceiling > worth_seeking(scored(best)):
        stretch = heapq.heappop(stretches)
        left, right = stretch.left, stretch.right
        weight = (right.variance - left.variance) / (right.gain - left.gain) if right.gain > left.gain else np.inf
        if not left.weight * (1 + SAME_WEIGHT) < weight < right.weight * (1 - SAME_WEIGHT):
            bound = max(bound, stretch.ceiling)
            continue
        middle = touch(weight, left.n)
        best = max(best, middle.n, key=scored)
        heapq.heappush(stretches, between(left, middle))
        heapq.heappush(stretches, between(middle, right))
    return Best(best, scored(best), max(bound, scored(best), *(each.ceiling for each in stretches)))


class _Tangent(NamedTuple):
    """No choice has variance − weight × gain below `floor`, and `n` comes nearest."""

    weight: float
    floor: float
    gain: float
    variance: float
    n: Counts


@dataclass(order=True)
class _Stretch:
    """The hull between two tangents. In a heap, the one that may hold the best score comes first."""

    minus_ceiling: float
    left: _Tangent = field(compare=False)
    right: _Tangent = field(compare=False)

    @property
    def ceiling(self) -> float:
        return -self.minus_ceiling
