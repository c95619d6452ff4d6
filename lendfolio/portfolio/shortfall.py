"""The orders whose worst 5% of outcomes have the highest mean return, over the outlook's economies.

In economy j, of likelihood L_j, a note of loan i has the mean gain m_ij and the deviation σ_ij. The sum over the notes
is taken to be normal, as the outlook takes that of its smaller orders, with the mean m_j·n and the deviation ‖σ_j∘n‖.
Fitting the orders to single draws instead would pick the loans that happened to be lucky in them.

Let one choice's worst 5% end d_j deviations from economy j's mean. For every choice n, the worst 5% have a mean of

    at most  Σ_j L_j (Φ(d_j) m_j·n − φ(d_j) ‖σ_j∘n‖) / 5%   ≤   gains·n − ‖spreads∘n‖,

where gains_i = Σ_j L_j Φ(d_j) m_ij / 5% and spreads_i = Σ_j L_j φ(d_j) σ_ij / 5%. The right side is nearly exact at
that choice, and the fast solver can maximise it. That gives a bound, and the next choice to try.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.hull import Best, best_on_hull
from lendfolio.portfolio.objectives import Answer, highest
from lendfolio.portfolio.outlook import DRAWS, LIKELIHOODS, TAIL
from lendfolio.portfolio.solver.problem import Problem

WORST = TAIL / DRAWS
MOST_ROUNDS = 6
TOLERANCE = 2e-5  # of the return
LEAST_DEVIATION = 1e-9  # lets riskless loans through, without a division by zero


class _Tail(NamedTuple):
    n: Counts
    mean: float
    gains: Floats
    spreads: Floats


def least_shortfall(problem: Problem, start: Counts, means: Floats, deviations: Floats) -> Answer:
    """From an allowed choice. `means` and `deviations` are loans × economies."""
    best = latest = _tail(start, means, deviations)
    bound, slack = np.inf, TOLERANCE * problem.notes
    for _ in range(MOST_ROUNDS):
        alone = replace(problem, variance=latest.spreads**2, held=0 * problem.held, loading=None)
        n, most = highest(alone, latest.gains, best.n)
        found = best_on_hull(
            alone,
            latest.gains,
            Best(n, alone.mean(latest.gains, n), most),
            score=lambda gain, variance: gain - np.sqrt(max(variance, 0)),
            worth_seeking=lambda value: value + slack / 2,
        )
        is_settled, latest = np.array_equal(found.n, latest.n), _tail(found.n, means, deviations)
        best, bound = max(best, latest, key=lambda tail: tail.mean), min(bound, found.bound)
        if is_settled or bound - best.mean <= slack:
            break
    return Answer(best.n, "expected shortfall", best.mean / problem.notes, max(bound, best.mean) / problem.notes)


def _tail(n: Counts, means: Floats, deviations: Floats) -> _Tail:
    mean, deviation = n @ means, np.maximum(np.sqrt(n**2 @ deviations**2), LEAST_DEVIATION * n.sum())
    low, high = (mean - 10 * deviation).min(), (mean + 10 * deviation).max()
    edge = brentq(lambda gain: LIKELIHOODS @ ndtr((gain - mean) / deviation) - WORST, low, high, xtol=1e-14)
    distance = (edge - mean) / deviation
    inside, on_edge = LIKELIHOODS * ndtr(distance), LIKELIHOODS * np.exp(-(distance**2) / 2) / np.sqrt(2 * np.pi)
    inside, on_edge = inside / inside.sum(), on_edge / inside.sum()
    return _Tail(n, float(inside @ mean - on_edge @ deviation), means @ inside, deviations @ on_edge)
