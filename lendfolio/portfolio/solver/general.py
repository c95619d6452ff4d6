"""Solving the `programme` itself, for constraints that the fast solver does not know.

Its squares are replaced by straight pieces that never lie above them at a whole number of notes. So the solver's bound
holds for the true cost, and with linear constraints the programme is linear, which is many times quicker to solve.
"""

import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse

from lendfolio.errors import SettingsError
from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.solver.problem import Problem, Solution
from lendfolio.portfolio.solver.programme import programme

GROWTH = 1.05  # from one piece to the next: a square is then understated by at most 0.06%
EXPOSURE_PIECES = 150
MOST_NODES = 5000  # a limit on work, not on time, so that the answer is the same on any machine
ROUNDING = 1e-9  # relative


def meets_own(problem: Problem, n: Counts, rounding: float = ROUNDING) -> bool | None:
    """None if the user's constraints have variables of their own, so that only a solver could tell."""
    notes = cp.Variable(len(n), value=n)
    constraints = problem.own(notes) if problem.own else []
    if any(variable is not notes for constraint in constraints for variable in constraint.variables()):
        return None
    sizes = (max(1.0, *(np.abs(side.value).max(initial=0) for side in each.args)) for each in constraints)
    return all(np.all(each.violation() <= rounding * size) for each, size in zip(constraints, sizes, strict=True))


def solve_general(problem: Problem, tolerance: float) -> Solution | None:
    """The best choice to within `tolerance` of its cost, or None if there is none."""
    notes, _, limits, aims = programme(problem)
    linear = 2 * problem.variance * problem.held - problem.reward
    cost, pieces = linear @ notes, []
    if problem.variance.any():
        luck, tie = _luck(problem, notes)
        cost, pieces = cost + luck, [tie]
    if problem.loading is not None:
        common, tie = _common(problem, problem.loading @ notes, problem.notes * problem.loading.max())
        cost, pieces = cost + common, [*pieces, tie]
    unit = float(np.abs(linear).mean() + problem.variance.mean()) or 1.0  # to suit the solver's tolerances
    bound = _minimise(cp.Problem(cp.Minimize(cost / unit), limits + aims + pieces), tolerance / unit)
    if bound is None or not problem.allows(n := np.round(notes.value).astype(np.int64)):
        return None
    return Solution(n, min(unit * bound, problem.cost(n)))


def most_notes_general(problem: Problem) -> Counts:
    """The allowed choice of most notes, up to `problem.notes`. It is empty if there is none."""
    notes, _, limits, _ = programme(problem)
    model = cp.Problem(cp.Minimize(-cp.sum(notes)), [*limits, cp.sum(notes) <= problem.notes])
    return 0 * problem.room if _minimise(model, 0.5) is None else np.round(notes.value).astype(np.int64)


def _luck(problem: Problem, notes: cp.Variable) -> tuple[cp.Expression, cp.Constraint]:
    """Σ variance × notes². The line through (k − 1)² and k² serves until it meets that of the next k."""
    least = int(problem.least.max())
    steps = np.arange(np.log(problem.room.max() + 1) / np.log(GROWTH) + 2)
    k = np.unique(np.ceil((least + 1) * GROWTH**steps))
    slopes, ends = np.r_[least, 2 * k[:-1] - 1], np.r_[0, least, (k[:-1] + k[1:] - 1) / 2]
    loan, piece = np.nonzero(ends[:-1] < problem.room[:, None])
    bought = cp.Variable(len(loan), bounds=[0, np.diff(ends)[piece]])
    by_loan = sparse.csr_array((np.ones(len(loan)), (loan, np.arange(len(loan)))), (notes.size, len(loan)))
    return (problem.variance[loan] * slopes[piece]) @ bought, by_loan @ bought == notes


def _common(problem: Problem, exposure: cp.Expression, most: float) -> tuple[cp.Expression, cp.Constraint]:
    """exposure × (exposure + 2 × held). The tangents to the square meet halfway between the points that they touch."""
    touching: Floats = np.r_[0, most * GROWTH ** np.arange(1 - EXPOSURE_PIECES, 1.0)]
    ends = np.r_[0, (touching[:-1] + touching[1:]) / 2, most * GROWTH]
    taken = cp.Variable(len(touching), bounds=[0, np.diff(ends)])
    return 2 * (touching + problem.held_exposure) @ taken, cp.sum(taken) == exposure


def _minimise(model: cp.Problem, gap: float) -> float | None:
    """Solve it, and return the proven bound. None if it is infeasible."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the bound says how far
        try:
            if is_linear := model.is_lp():
                limits = {"mip_rel_gap": 0, "mip_abs_gap": gap, "mip_max_nodes": MOST_NODES}
                model.solve(solver=cp.HIGHS, mip_feasibility_tolerance=ROUNDING, **limits)
            else:
                model.solve(solver=cp.SCIP, scip_params={"limits/absgap": gap, "limits/nodes": MOST_NODES})
        except cp.SolverError as error:
            raise SettingsError(f"Your constraints could not be solved ({error}). Make them linear.") from None
    if model.status in cp.settings.INF_OR_UNB:
        return None
    stats = model.solver_stats.extra_stats
    return float(stats.mip_dual_bound if is_linear else stats["model"].getDualbound())
