"""The notes that are left in doubt, as a small cvxpy model for HiGHS.

Each loan's own variance is linear in "the k-th note of loan i is bought". The common variance is taken as the highest
of many tangents, which is never more than it is, so the model's bound holds.
"""

import warnings

import numpy as np

from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.solver.problem import Problem, Solution

MOST_NODES = 2000  # a limit on work, not on time, so that the answer is the same on any machine
MOST_TANGENTS = 200


def solve_model(problem: Problem, low: Counts, high: Counts, tolerance: float) -> Solution | None:
    """The best choice with low ≤ n ≤ high, to within `tolerance` of its cost. 0 and `room` give the whole problem."""
    import cvxpy as cp
    from scipy import sparse

    low = np.where(low < problem.least, 0, low)
    first = np.maximum(low + 1, problem.least)
    counts = np.where(high > low, np.maximum(high, first) - first + 1, 0)
    if not counts.any():
        return Solution(low, problem.cost(low)) if problem.allows(low) else None
    loan = np.repeat(np.arange(len(low)), counts)
    opening = (np.cumsum(counts) - counts)[loan]
    k = first[loan] + np.arange(len(loan)) - opening
    size = np.where(k == problem.least[loan], k, 1)  # a minimum stake is bought whole
    follows_stake = np.flatnonzero(size[opening] > size)

    # The count of notes is fixed, so costs can be centred and scaled to suit the solver's tolerances.
    wanted = problem.notes - low.sum()
    exposures = _exposures(problem, low, loan, tolerance)
    middle = float(exposures.mean())
    linear = problem.tangent(middle)
    costs = linear.marginal(k, loan)
    centre = float(np.median(costs))
    unit, excess_unit = np.abs(costs - centre).mean() or 1.0, np.abs(problem.excess).max() or 1.0

    bought = cp.Variable(len(loan), boolean=True)
    constraints = [size @ bought == wanted]
    constraints.append((size * problem.excess[loan] / excess_unit) @ bought >= -(problem.excess @ low) / excess_unit)
    if len(problem.caps):
        groups = problem.groups[:, loan]
        places = (groups.ravel(), np.tile(np.arange(len(loan)), len(groups)))
        members = sparse.csr_array((np.tile(size, len(groups)), places), (len(problem.caps), len(loan)))
        constraints.append(members @ bought <= problem.caps - problem.use(low))
    if len(follows_stake):
        constraints.append(bought[follows_stake] <= bought[opening[follows_stake]])
    cost = (size * (costs - centre) / unit) @ bought
    if problem.loading is not None:  # `linear` leaves out (exposure − middle)²
        away, square, root = cp.Variable(), cp.Variable(nonneg=True), np.sqrt(unit)
        touching = (exposures - middle) / root
        constraints.append(away == (problem.exposure(low) - middle + (size * problem.loading[loan]) @ bought) / root)
        constraints.append(square >= 2 * touching * away - touching**2)
        cost += square
    model = cp.Problem(cp.Minimize(cost), constraints)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the bound says how far
        model.solve(
            solver=cp.HIGHS,
            mip_rel_gap=0,
            mip_abs_gap=tolerance / unit,
            mip_max_nodes=MOST_NODES,
            mip_feasibility_tolerance=1e-9,
            mip_heuristic_run_feasibility_jump=False,  # takes longer than solving a small core
        )
    if bought.value is None:
        return None
    n = low + np.bincount(loan, size * np.round(bought.value), len(low)).astype(np.int64)
    if not problem.allows(n):
        return None
    bound = linear.cost(low) - middle**2 + centre * wanted + unit * model.solver_stats.extra_stats.mip_dual_bound
    return Solution(n, min(bound, problem.cost(n)))


def _exposures(problem: Problem, low: Counts, loans: Counts, tolerance: float) -> Floats:
    """Across all that adding `loans` to `low` can reach. Tangents d apart miss at most d² / 4 between them."""
    if problem.loading is None:
        return np.zeros(1)
    loading = problem.loading[loans]
    least, most = problem.exposure(low) + (problem.notes - low.sum()) * np.array([loading.min(), loading.max()])
    count = 2 * abs(most - least) / np.sqrt(tolerance) if tolerance > 0 else MOST_TANGENTS
    return np.linspace(least, most, 2 + int(min(count, MOST_TANGENTS)))
