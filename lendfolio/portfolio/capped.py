"""The relaxation with group caps, by the box-step method.

While the multipliers stay in a box, only notes whose cost is near their price can change sides. A small linear
programme over those finds the best multipliers in the box, which then moves there.
"""

from dataclasses import replace

import numpy as np

from lendfolio.loans.schedule import Floats
from lendfolio.portfolio.problem import Counts, Problem, Relaxation

MOST_ROUNDS = 60
OFFSETS = np.linspace(-1, 1, 7)  # where in its range of prices a loan's supply is sampled


def relax_capped(problem: Problem, start: Relaxation) -> Relaxation | None:
    """From the relaxation without caps. The notes may come out split."""
    spread = float(np.abs(problem.excess).mean()) or 1.0
    problem = replace(problem, excess=problem.excess / spread)
    premium = start.premium * spread
    multipliers = np.r_[start.price[0] - premium * problem.excess[0], premium, np.zeros(len(problem.caps))]
    last = np.flatnonzero(start.n)
    unit = float(np.mean(problem.variance[last] * (start.n + problem.held)[last]) + np.std(problem.reward)) or 1.0
    ceiling = problem.notes * problem.marginal(problem.room).max()
    ceiling += 1e-6 * (abs(ceiling) + unit)

    radius, found = 0.1 * unit, None
    for _ in range(MOST_ROUNDS):
        n, multipliers, inside = _best_in_box(problem, multipliers, radius)
        price = _price(problem, multipliers)
        supply = problem.supply(price)
        bound = (problem.relaxed_costs(supply) - price * supply).sum() + multipliers @ _limits(problem)
        if bound > ceiling:
            return None
        if inside:
            found = Relaxation(n, bound, price, multipliers[1] / spread)
            below = np.floor(n + 1e-7)
            cost = problem.relaxed_costs(below).sum() + problem.marginal(below + 1) @ (n - below)
            if cost - bound <= problem.tolerance(n) / 10 + 1e-9 * unit:
                break
        radius *= 0.25 if inside else 2.5
    return found


def _price(problem: Problem, multipliers: Floats) -> Floats:
    return multipliers[0] + multipliers[1] * problem.excess - multipliers[2:][problem.groups].sum(axis=0)


def _limits(problem: Problem) -> Floats:
    """The right-hand sides of: notes = ·, excess ≥ ·, −(notes in a group) ≥ ·."""
    return np.r_[problem.notes, 0.0, -problem.caps]


def _best_in_box(problem: Problem, centre: Floats, radius: float) -> tuple[Floats, Floats, bool]:
    """The notes, the multipliers, and whether the notes meet every constraint, as they do unless the box binds."""
    price, reach = _price(problem, centre), radius * (1 + np.abs(problem.excess) + len(problem.groups))
    low = problem.supply(price - reach)
    loans = np.flatnonzero(problem.supply(price + reach) > low)
    supplies = problem[loans].supply(price[loans] + OFFSETS[:, None] * reach[loans])
    piece, column = np.nonzero(np.diff(supplies, axis=0))
    loan, start, end = loans[column], supplies[piece, column], supplies[piece + 1, column]
    costs = (problem.relaxed_costs(end, loan) - problem.relaxed_costs(start, loan)) / (end - start)

    needed = _limits(problem) - np.r_[low.sum(), problem.excess @ low, -problem.use(low)]
    # Costs are taken relative to the centre and in units of the radius, so the box is ±1 and well scaled.
    lowest = np.r_[-1.0, np.maximum(-centre[1:] / radius, -1)]
    bought, moves, short, over = _linear_programme(
        problem, loan, (costs - price[loan]) / radius, end - start, needed, lowest
    )
    multipliers = centre + radius * moves
    multipliers[1:] = np.maximum(multipliers[1:], 0)
    inside = short.max() < 1e-6 and over[lowest <= -1].max() < 1e-6
    return low + np.bincount(loan, bought, len(low)), multipliers, bool(inside)


def _linear_programme(
    problem: Problem, loan: Counts, costs: Floats, sizes: Counts, needed: Floats, lowest: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Buy pieces to meet each row exactly, paying 1 for a unit short and −`lowest` for a unit over."""
    import highspy

    rows, pieces, kinds = len(needed), len(loan), len(problem.groups)
    places = np.column_stack([np.zeros(pieces), np.ones(pieces), 2 + problem.groups[:, loan].T])
    values = np.column_stack([np.ones(pieces), problem.excess[loan], -np.ones((pieces, kinds))])
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("presolve", "off")
    solver.addRows(rows, needed, needed, 0, np.zeros(rows, np.int32), np.zeros(0, np.int32), np.zeros(0))
    solver.addCols(
        pieces + 2 * rows,
        np.r_[costs, np.ones(rows), -lowest],
        np.zeros(pieces + 2 * rows),
        np.r_[sizes, np.full(2 * rows, np.inf)],
        places.size + 2 * rows,
        np.r_[np.arange(pieces) * (2 + kinds), places.size + np.arange(2 * rows)].astype(np.int32),
        np.r_[places.ravel(), np.arange(rows), np.arange(rows)].astype(np.int32),
        np.r_[values.ravel(), np.ones(rows), -np.ones(rows)],
    )
    solver.run()
    answer = solver.getSolution()
    bought, short, over = np.split(np.array(answer.col_value), [pieces, pieces + rows])
    return bought, np.array(answer.row_dual), short, over
