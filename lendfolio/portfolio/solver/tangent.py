"""The common variance, by one more multiplier.

With x = Σ loading_i n_i, and for any μ,

    x² = 2μx − μ² + (x − μ)² ≥ 2μx − μ².

So its tangent at μ turns the common variance into a charge for each note, and any bound on that problem, less μ², is a
bound on the true one. The bound is concave in μ, with the slope 2(x − μ), and it loses nothing where x = μ.
"""

from typing import NamedTuple

import numpy as np

from lendfolio.loans.arrays import Counts
from lendfolio.portfolio.solver.capped import WIDE_RADIUS, relax_capped
from lendfolio.portfolio.solver.problem import Problem, Relaxation
from lendfolio.portfolio.solver.relaxation import relax

MOST_TANGENTS = 12  # a limit on work: reaching it weakens the bound, but leaves it true
FIRST_STEP = 0.9  # of the way to x, which comes a little way to meet μ
TOLERANCE_SHARE = 0.75  # that (x − μ)² may use. The search allows two tolerances, and whole notes take one
# Of the first box within the caps. The charge for each note enlarges the price unit, so less of it will do.
FIRST_RADIUS, LATER_RADIUS = 0.25, 0.1


class Tangent(NamedTuple):
    at: float  # μ
    problem: Problem  # without a common part
    relaxed: Relaxation  # of that problem

    @property
    def bound(self) -> float:
        """On the cost in the true problem."""
        return self.relaxed.bound - self.at**2


def best_tangent(problem: Problem, near: Counts | None) -> Tangent | None:
    """Look for x = μ by secants, from the x of `near`. None if the relaxation allows no choice."""
    tried: list[Tangent] = []
    at, low, high, last_miss = _likely_exposure(problem, near), -np.inf, np.inf, 0.0
    while len(tried) < MOST_TANGENTS and (tangent := _relax_at(problem, at, tried[-1] if tried else None)):
        x = problem.exposure(tangent.relaxed.n)
        miss, allowed = x - at, TOLERANCE_SHARE * problem.tolerance(tangent.relaxed.n)
        if miss**2 <= allowed:
            return tangent
        # A higher charge never raises x, so the best μ lies between this one and its x.
        low, high = max(low, min(at, x)), min(high, max(at, x))
        step = miss * (at - tried[-1].at) / (last_miss - miss) if tried and miss != last_miss else FIRST_STEP * miss
        tried.append(tangent)
        if (high - low) ** 2 <= allowed / 16:  # x jumps over μ, as it may with few notes
            break
        at, last_miss = at + step if low <= at + step <= high else (low + high) / 2, miss
    return max(tried, key=lambda tangent: tangent.bound, default=None)


def bound_without_caps(problem: Problem, near: Counts) -> float:
    """A weaker bound, for when the search within the caps fails."""
    at = problem.exposure(near)
    relaxed = relax(problem.tangent(at))
    return relaxed.bound - at**2 if relaxed else -np.inf


def _likely_exposure(problem: Problem, near: Counts | None) -> float:
    """With nothing to go by, that of a choice among the safer loans: the more there are, the safer."""
    if problem.loading is None:
        return 0.0
    if near is not None:
        return problem.exposure(near)
    return problem.notes * float(np.quantile(problem.loading, min(problem.notes / len(problem.loading), 0.25)))


def _relax_at(problem: Problem, at: float, last: Tangent | None) -> Tangent | None:
    linear = problem.tangent(at)
    if last and last.relaxed.tolls is not None and min(at, last.at) > 0:
        # Where the common variance leads, the multipliers go with its charge.
        n, price, premium, tolls = last.relaxed.n, last.relaxed.price, last.relaxed.premium, last.relaxed.tolls
        scale = (problem.held_exposure + at) / (problem.held_exposure + last.at)
        guess = Relaxation(n, -np.inf, scale * price, scale * premium, scale * tolls)
        relaxed = relax_capped(linear, guess, LATER_RADIUS)
    elif (relaxed := relax(linear)) and (linear.use(relaxed.n) > linear.caps).any():
        relaxed = relax_capped(linear, relaxed, WIDE_RADIUS if problem.loading is None else FIRST_RADIUS)
    return relaxed and Tangent(at, linear, relaxed)
