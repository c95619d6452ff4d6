"""Solving the problem: relax it, then settle the few notes that the relaxation leaves in doubt."""

from dataclasses import replace

import numpy as np

from lendfolio.loans.arrays import Counts
from lendfolio.portfolio.solver.core import solve_model
from lendfolio.portfolio.solver.exchange import best_exchange
from lendfolio.portfolio.solver.problem import Problem, Solution, doubtful_steps, in_turn
from lendfolio.portfolio.solver.tangent import Tangent, best_tangent, bound_without_caps

CORE_SIZES = (16, 64, 256, 1024, 4096)  # doubtful steps given to the model, in turn
NOTE_ROUNDING = 1e-6  # a count this near to a whole number is whole
UNDER_HALF_A_NOTE = 0.45  # `_is_close` allows twice the slack, and a count proven within less than one note is exact


def solve(problem: Problem, known: Counts | None = None, near: Counts | None = None) -> Solution | None:
    """The best choice, or None if none is found.

    `known` is an allowed choice to fall back on. `near` is the answer to a similar problem, which saves time.
    """
    if problem.own:
        return _solve_with_own(problem, known, near)
    fallback = None if known is None else Solution(known, -np.inf)
    tangent = best_tangent(problem, near)
    if tangent is None:
        return fallback and fallback._replace(bound=bound_without_caps(problem, fallback.n))
    if problem.least.max() == 1 and (exchanged := best_exchange(tangent.problem, tangent.relaxed)):
        exchanged = exchanged._replace(bound=exchanged.bound - tangent.at**2)
        if _is_close(problem, exchanged):
            return exchanged
        known = exchanged.n
    rounded = np.round(tangent.relaxed.n).astype(np.int64)
    return _solve_core(problem, tangent, rounded if known is None and problem.allows(rounded) else known)


def most_notes(problem: Problem) -> Counts:
    """The allowed choice of most notes, up to `problem.notes`, whatever it earns."""
    if problem.own:
        from lendfolio.portfolio.solver.general import most_notes_general

        return most_notes_general(problem)
    if not len(problem.caps):
        # Fewer, larger loans leave the most room above their minimum stakes.
        largest = np.argsort(-problem.room, kind="stable")[: problem.notes // problem.least.max()]
        n = np.zeros_like(problem.room)
        n[largest] = problem.least[largest]
        return n + in_turn((problem.room - n) * (n > 0), problem.notes - n.sum())
    # Cash is a loan in groups of its own that takes any sum, and the aim is to put least into it.
    nothing = np.zeros(len(problem.room) + 1)
    with_cash = Problem(
        variance=nothing,
        reward=np.r_[nothing[1:], -1.0],
        excess=nothing,
        held=nothing,
        least=np.r_[problem.least, 1],
        room=np.r_[problem.room, problem.notes],
        groups=np.c_[problem.groups, len(problem.caps) + np.arange(len(problem.groups))],
        caps=np.r_[problem.caps, np.full(len(problem.groups), problem.notes)],
        notes=problem.notes,
        slack=UNDER_HALF_A_NOTE,
    )
    return improve(with_cash, np.r_[nothing[1:], problem.notes].astype(np.int64)).n[:-1]


def improve(problem: Problem, known: Counts, near: Counts | None = None) -> Solution:
    """`solve`, where an allowed choice is known, so that there is always an answer."""
    return solve(problem, known, near) or Solution(known, -np.inf)


def _solve_with_own(problem: Problem, known: Counts | None, near: Counts | None) -> Solution | None:
    """The best choice without the user's constraints may well meet them, and its bound holds either way."""
    from lendfolio.portfolio.solver.general import meets_own, solve_general

    free = solve(replace(problem, own=None), known, near)
    if free is None or meets_own(problem, free.n):
        return free
    found = solve_general(problem, problem.tolerance(free.n))
    if not (choices := [n for n in (found and found.n, known) if n is not None]):
        return None
    return Solution(min(choices, key=problem.cost), max(free.bound, found.bound) if found else free.bound)


def _is_close(problem: Problem, solution: Solution) -> bool:
    return problem.cost(solution.n) - solution.bound <= 2 * problem.tolerance(solution.n)


def _solve_core(problem: Problem, tangent: Tangent, best: Counts | None) -> Solution | None:
    """Give the model the most doubtful notes, and more of them until the rest provably do not matter."""
    relaxed = tangent.relaxed
    centre, bound = np.round(relaxed.n).astype(np.int64), tangent.bound
    for size in CORE_SIZES:
        if best is not None and _is_close(problem, Solution(best, bound)):
            break
        steps = doubtful_steps(tangent.problem, centre, relaxed.price, size)
        low = np.floor(relaxed.n + NOTE_ROUNDING).astype(np.int64)
        high = np.ceil(relaxed.n - NOTE_ROUNDING).astype(np.int64)
        high = np.where(high > 0, np.maximum(high, problem.least), 0)
        np.minimum.at(low, steps.loan, steps.k - 1)
        np.maximum.at(high, steps.loan, steps.k)
        if core := solve_model(problem, low, high, problem.tolerance(centre)):
            bound = max(bound, min(core.bound, tangent.bound + steps.beyond))
            best = core.n if best is None else min(best, core.n, key=problem.cost)
        if np.isinf(steps.beyond):
            break
    return None if best is None else Solution(best, min(bound, problem.cost(best)))
