"""The relaxation with group caps, by the box-step method.

The bound that the multipliers prove (`dual`) is maximised within a box around them (`box`), which then moves to the
best point. The box grows while it holds the multipliers back, and shrinks once it does not, which cuts the loans'
cost curves finer. The search ends when the notes that it buys cost hardly more than the bound.
"""

from dataclasses import replace

import numpy as np

from lendfolio.loans.arrays import Floats
from lendfolio.portfolio.solver.box import best_in_box
from lendfolio.portfolio.solver.dual import Multipliers, dual_bound
from lendfolio.portfolio.solver.problem import Problem, Relaxation

MOST_ROUNDS = 100
SMOOTH_FROM = 2000  # notes: with so many, the bound is nearly smooth in the multipliers
CLIMB_OPTIONS = {"maxfun": 60, "ftol": 1e-7}  # a rough climb will do, as the boxes finish the work

# The first box's radius, in price units. A climb ends near the optimum, and a small box leaves few notes in doubt.
WIDE_RADIUS, RADIUS_AFTER_CLIMB = 0.5, 0.002
GROW, SHRINK = 2.5, 0.5

TOLERANCE_PARTS = 20  # the relaxation may use one part of the tolerance: the rest is for making the notes whole

# Allowances for rounding errors.
CEILING_MARGIN = 1e-6  # relative
GAP_MARGIN = 1e-9  # in price units
NOTE_MARGIN = 1e-7


def relax_capped(problem: Problem, start: Relaxation, first_radius: float = WIDE_RADIUS) -> Relaxation | None:
    """The notes may come out split. None if no choice within the caps is found.

    `start` is the relaxation without caps, or a guess at this one with its tolls.
    """
    # With a typical excess of one, the premium moves prices as much as the other multipliers, and one radius suits all.
    typical_excess = float(np.abs(problem.excess).mean()) or 1.0
    problem = replace(problem, excess=problem.excess / typical_excess)
    premium = start.premium * typical_excess
    tolls = np.zeros(len(problem.caps)) if start.tolls is None else start.tolls
    level = start.price[0] - premium * problem.excess[0] + tolls[problem.groups[:, 0]].sum()  # any loan gives the same
    multipliers = Multipliers.of(level, premium, tolls)

    unit = _price_unit(problem, start)
    ceiling = _cost_ceiling(problem, unit)
    radius = first_radius * unit
    if problem.notes >= SMOOTH_FROM:
        multipliers, radius = _climb(problem, multipliers, unit), RADIUS_AFTER_CLIMB * unit

    found, visited = None, [multipliers]
    for _ in range(MOST_ROUNDS):
        n, multipliers, is_feasible = best_in_box(problem, visited, radius)
        visited.append(multipliers)
        bound = dual_bound(problem, multipliers).value
        if bound > ceiling:
            return None
        if is_feasible:
            premium = multipliers.premium / typical_excess
            found = Relaxation(n, bound, multipliers.price(problem), premium, multipliers.tolls)
            if _split_cost(problem, n) - bound <= problem.tolerance(n) / TOLERANCE_PARTS + GAP_MARGIN * unit:
                break
        radius *= SHRINK if is_feasible else GROW
    return found


def _price_unit(problem: Problem, start: Relaxation) -> float:
    """The size of a typical price, and so of the multipliers' moves."""
    from_variance = (problem.variance * (start.n + problem.held))[start.n > 0]
    return float(np.mean(from_variance) + np.std(problem.reward)) or 1.0


def _cost_ceiling(problem: Problem, unit: float) -> float:
    """More than any choice costs, so a bound above it proves that none is allowed."""
    all_at_the_dearest = problem.notes * problem.marginal(problem.room).max()
    return all_at_the_dearest + CEILING_MARGIN * (abs(all_at_the_dearest) + unit)


def _split_cost(problem: Problem, n: Floats) -> float:
    """The relaxed cost, where a part of a note costs that part of the whole note."""
    whole = np.floor(n + NOTE_MARGIN)
    return problem.relaxed_costs(whole).sum() + problem.marginal(whole + 1) @ (n - whole)


def _climb(problem: Problem, start: Multipliers, unit: float) -> Multipliers:
    """Come near the best multipliers by L-BFGS, so that the boxes can be small."""
    from scipy.optimize import minimize

    # The bound's curvature in a multiplier grows with the loans that it prices, so a small group's takes longer steps.
    loans = len(problem.room)
    members = np.maximum(problem.use(np.ones(loans)), 1)
    scale = unit * Multipliers.of(level=1, premium=1, tolls=np.sqrt(loans / members)).by_row
    typical_cost = unit * problem.notes

    def loss_and_slope(scaled: Floats) -> tuple[float, Floats]:
        bound = dual_bound(problem, Multipliers(scaled * scale))
        return -bound.value / typical_cost, -bound.slope * scale / typical_cost

    signs = [(None, None)] + [(0, None)] * (len(scale) - 1)  # only the level may be negative
    best = minimize(
        loss_and_slope, start.by_row / scale, jac=True, method="L-BFGS-B", bounds=signs, options=CLIMB_OPTIONS
    )
    return Multipliers(best.x * scale)
