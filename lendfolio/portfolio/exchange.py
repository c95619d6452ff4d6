"""The plain case, with neither group caps nor minimum stakes, settled by dynamic programming.

Any choice costs the relaxation's bound, plus the regret of its steps away from it, plus the premium on what it earns
beyond the target. So only a few steps of little regret can be part of a better one.
"""

import numpy as np

from lendfolio.portfolio.problem import Problem, Relaxation, Solution, doubtful_steps

MOST_STEPS = 300
MOST_EXCHANGES = 3000


def best_exchange(problem: Problem, relaxed: Relaxation) -> Solution:
    n, tolerance = relaxed.n.copy(), problem.tolerance(relaxed.n)
    gap = problem.cost(n) - relaxed.bound
    if gap <= tolerance:
        return Solution(n, relaxed.bound)
    steps = doubtful_steps(problem, n, relaxed.price, MOST_STEPS)
    next_regret = [*steps.regret[1:], min(steps.beyond, gap)]

    # One entry for each exchange under way. `taken` has a bit for each step in it.
    surplus, excess, regret = np.zeros(1, int), np.array([problem.excess @ n]), np.zeros(1)
    taken, best, unexplored = np.zeros(1, object), 0, np.inf
    for step, (loan, sign) in enumerate(zip(steps.loan, steps.sign, strict=True)):
        surplus = np.concatenate([surplus, surplus + sign])
        excess = np.concatenate([excess, excess + sign * problem.excess[loan]])
        regret = np.concatenate([regret, regret + steps.regret[step]])
        taken = np.concatenate([taken, taken | 1 << step])
        cost = regret + relaxed.premium * excess
        finished = np.where((surplus == 0) & (excess >= 0), cost, np.inf)
        if finished.min() < gap:
            gap, best = finished.min(), taken[finished.argmin()]

        # To go on, an exchange must even out its count of notes, which from even takes two more steps.
        at_least = regret + np.where(surplus == 0, 2, np.abs(surplus)) * next_regret[step]
        limit = gap - tolerance
        if len(at_least) > MOST_EXCHANGES:
            limit = min(limit, np.partition(at_least, MOST_EXCHANGES)[MOST_EXCHANGES])
        unexplored = min(unexplored, at_least[at_least >= limit].min(initial=np.inf))
        rows = np.flatnonzero(at_least < limit)
        if not len(rows):
            break
        rows = rows[_undominated(surplus[rows], excess[rows], cost[rows])]
        surplus, excess, regret, taken = surplus[rows], excess[rows], regret[rows], taken[rows]
    else:
        if np.isfinite(steps.beyond):
            unexplored = min(unexplored, regret.min() + steps.beyond)

    chosen = [step for step in range(best.bit_length()) if best >> step & 1]
    np.add.at(n, steps.loan[chosen], steps.sign[chosen])
    return Solution(n, min(relaxed.bound + min(gap, unexplored), problem.cost(n)))


def _undominated(surplus: np.ndarray, excess: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The exchanges that no other with the same count of notes beats on both earnings and cost."""
    order = np.lexsort((cost, -excess, surplus))
    rank = np.argsort(np.argsort(cost[order], kind="stable")) - surplus[order] * len(order)
    return order[rank == np.minimum.accumulate(rank)]
