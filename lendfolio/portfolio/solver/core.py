"""The problem as a cvxpy model. Variance is linear in "the k-th note of loan i is bought", so HiGHS can solve it."""

import warnings

import numpy as np

from lendfolio.loans.arrays import Counts
from lendfolio.portfolio.solver.problem import Problem, Solution

MOST_NODES = 2000  # a limit on work, not on time, so that the answer is the same on any machine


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
    wanted, costs = problem.notes - low.sum(), problem.marginal(k, loan)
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
    model = cp.Problem(cp.Minimize((size * (costs - centre) / unit) @ bought), constraints)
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
    bound = problem.cost(low) + centre * wanted + unit * model.solver_stats.extra_stats.mip_dual_bound
    return Solution(n, min(bound, problem.cost(n)))
