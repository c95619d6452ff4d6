"""The relaxation without group caps, by a search on its two multipliers.

A note of loan i is offered  level + premium × excess_i. For a given premium, the level is the one at which the loans
supply the budget. The bound is concave and piecewise linear in the premium, with a line for each choice.
"""

from dataclasses import replace

import numpy as np

from lendfolio.loans.arrays import Counts
from lendfolio.portfolio.solver.problem import Problem, Relaxation, in_turn

FEW_NOTES = 1500  # sorting so many is quicker than halving their range of prices again
MOST_HALVINGS = 100
COST_ROUNDING = 1e-11  # relative: a choice that is cheaper by less is a tie
PRICE_MARGIN = 1e-9  # relative: supply counts only the notes strictly below a price


def relax(problem: Problem) -> Relaxation | None:
    """Group caps are ignored. The notes come out whole and on target, but may split a minimum stake."""
    excess = problem.excess
    if problem.room.sum() < problem.notes:
        return None
    short, level = _cheapest(problem)
    if excess @ short >= 0:
        return Relaxation(short, problem.relaxed_costs(short).sum(), np.full(len(short), level), 0.0)
    enough, best_first = np.zeros_like(short), np.argsort(-excess, kind="stable")
    enough[best_first] = in_turn(problem.room[best_first], problem.notes)
    if excess @ enough < 0:
        return None

    # Pay the premium at which a choice short of the target ties with one that meets it, until nothing beats both.
    while True:
        cost_short, cost_enough = problem.relaxed_costs(short).sum(), problem.relaxed_costs(enough).sum()
        premium = max((cost_enough - cost_short) / (excess @ (enough - short)), 0.0)
        n, level = _cheapest(replace(problem, reward=problem.reward + premium * excess))
        bound = problem.relaxed_costs(n).sum() - premium * (excess @ n)
        rounding = COST_ROUNDING * (abs(cost_short) + abs(cost_enough) + premium * (np.abs(excess) @ short))
        if bound >= cost_short - premium * (excess @ short) - rounding:
            return Relaxation(_between(problem, short, enough), bound, level + premium * excess, premium)
        short, enough = (short, n) if excess @ n >= 0 else (n, enough)


def _cheapest(problem: Problem) -> tuple[Counts, float]:
    """The cheapest notes whatever they earn, and the cost of the dearest of them."""
    wanted, loans = problem.notes, np.arange(len(problem.room))
    n = np.zeros_like(loans)
    first = problem.marginal(np.ones(1))
    low = first.min()
    high = np.partition(first, wanted - 1)[wanted - 1] if wanted <= len(n) else problem.marginal(problem.room).max()
    high += PRICE_MARGIN * (abs(high) + np.abs(problem.reward).max()) + 1e-30
    fewer, more = n.copy(), problem.supply(high)

    # Halve the range of prices until few enough notes lie in it to sort, dropping the loans that are settled.
    for _ in range(MOST_HALVINGS):
        doubt = more - fewer
        if 2 * np.count_nonzero(doubt) < len(loans):
            n[loans], rows = fewer, np.flatnonzero(doubt)
            wanted -= fewer.sum() - fewer[rows].sum()
            problem, loans, fewer, more, doubt = problem[rows], loans[rows], fewer[rows], more[rows], doubt[rows]
        middle = (low + high) / 2
        if doubt.sum() <= FEW_NOTES or not low < middle < high:
            break
        supply = problem.supply(middle)
        if supply.sum() < wanted:
            low, fewer = middle, supply
        else:
            high, more = middle, supply

    # What is left is either a few notes, or blocks of notes that all cost the same.
    doubt = more - fewer
    pieces = doubt if doubt.sum() <= FEW_NOTES else np.minimum(doubt, 1)
    loan = np.repeat(np.arange(len(loans)), pieces)
    costs = problem.marginal(fewer[loan] + 1 + np.arange(len(loan)) - (np.cumsum(pieces) - pieces)[loan], loan)
    order = np.argsort(costs, kind="stable")
    taken = in_turn((doubt[loan] // pieces[loan])[order], wanted - fewer.sum())
    n[loans] = fewer + np.bincount(loan[order], taken, len(loans)).astype(np.int64)
    return n, float(costs[order][taken > 0][-1])


def _between(problem: Problem, short: Counts, enough: Counts) -> Counts:
    """Swap notes of `short` for those of `enough` until the target is met."""
    loans = np.arange(len(short))
    added, dropped = (np.repeat(loans, np.maximum(change, 0)) for change in (enough - short, short - enough))
    met = np.cumsum(problem.excess[added] - problem.excess[dropped]) + problem.excess @ short >= 0
    swaps = int(met.argmax()) + 1 if met.any() else len(met)
    return short + np.bincount(added[:swaps], minlength=len(loans)) - np.bincount(dropped[:swaps], minlength=len(loans))
