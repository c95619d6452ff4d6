"""The last few notes, where there is no minimum stake, settled by dynamic programming.

Any choice costs at least the relaxation's bound plus the regret of its steps away from it. So only a few steps of
little regret can be part of a better one.
"""

import numpy as np

from lendfolio.loans.arrays import Counts
from lendfolio.portfolio.solver.problem import Problem, Relaxation, Solution, Steps, doubtful_steps

MOST_STEPS = 300
MOST_EXCHANGES = 5000


def best_exchange(problem: Problem, relaxed: Relaxation) -> Solution | None:
    """The best allowed choice that is found near the relaxation, if any."""
    n = np.round(relaxed.n).astype(np.int64)
    tolerance, rounded_gap = problem.tolerance(n), problem.cost(n) - relaxed.bound
    gap = rounded_gap if problem.allows(n) else np.inf
    if gap <= tolerance:
        return Solution(n, relaxed.bound)
    steps = doubtful_steps(problem, n, relaxed.price, MOST_STEPS)
    regrets = np.clip(np.r_[steps.regret, steps.beyond], 0, 1e100)
    changes = steps.sign * [np.ones_like(steps.k), problem.excess[steps.loan], problem.marginal(steps.k, steps.loan)]
    changes = np.vstack([changes, regrets[:-1]])

    # A column for each exchange under way. `taken` has a bit for each step in it.
    exchanges = np.array([[n.sum() - problem.notes, problem.excess @ n, rounded_gap, 0.0]]).T
    over_caps, group_changes = _groups_at_risk(problem, n, steps)
    taken, best, unexplored = np.zeros(1, object), 0, np.inf
    for step in range(len(steps.loan)):
        exchanges = np.hstack([exchanges, exchanges + changes[:, step, None]])
        over_caps = np.hstack([over_caps, over_caps + group_changes[:, step, None]])
        taken = np.concatenate([taken, taken | 1 << step])
        (surplus, excess, cost, regret), too_many = exchanges, over_caps.max(axis=0, initial=0)
        steps_to_go = 2 * np.maximum(surplus, too_many) - surplus
        finished = np.where((steps_to_go == 0) & (excess >= 0), cost, np.inf)
        if finished.min() < gap:
            gap, best = finished.min(), taken[finished.argmin()]

        # To go on from an even count of notes takes two more steps.
        at_least = regret + np.where(steps_to_go == 0, 2, steps_to_go) * regrets[step + 1]
        limit = gap - tolerance
        if len(at_least) > MOST_EXCHANGES:
            limit = min(limit, np.partition(at_least, MOST_EXCHANGES)[MOST_EXCHANGES])
        unexplored = min(unexplored, at_least[at_least >= limit].min(initial=np.inf))
        rows = np.flatnonzero(at_least < limit)
        if not len(rows):
            break
        if not len(over_caps):
            rows = rows[_undominated(surplus[rows].astype(np.int64), excess[rows], cost[rows])]
        exchanges, over_caps, taken = exchanges.take(rows, axis=1), over_caps.take(rows, axis=1), taken[rows]
    else:
        unexplored = min(unexplored, exchanges[-1].min() + steps.beyond)

    chosen = [step for step in range(best.bit_length()) if best >> step & 1]
    np.add.at(n, steps.loan[chosen], steps.sign[chosen])
    return Solution(n, min(relaxed.bound + min(gap, unexplored), problem.cost(n))) if problem.allows(n) else None


def _groups_at_risk(problem: Problem, n: Counts, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    """For each group that the steps could overfill: its notes beyond its cap, and what each step adds to them."""
    changes = np.zeros((len(problem.caps), len(steps.loan)), np.int16)
    changes[problem.groups[:, steps.loan], np.arange(len(steps.loan))] = steps.sign
    over = problem.use(n) - problem.caps
    at_risk = over + (changes > 0).sum(axis=1) > 0
    return over[at_risk, None].astype(np.int16), changes[at_risk]


def _undominated(surplus: np.ndarray, excess: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The exchanges that no other with the same count of notes beats on both earnings and cost."""
    order = np.lexsort((cost, -excess, surplus))
    rank = np.argsort(np.argsort(cost[order], kind="stable")) - surplus[order] * len(order)
    return order[rank == np.minimum.accumulate(rank)]
