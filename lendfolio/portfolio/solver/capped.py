"""The relaxation with group caps, by the box-step method.

While the multipliers stay in a box, only notes whose cost is near their price can change sides. A small linear
programme over those finds the best multipliers in the box, which then moves there.

Multipliers and limits follow the rows: notes = ·, excess ≥ 0, and −(notes in a group) ≥ −cap for each group.
"""

from dataclasses import replace

import numpy as np

from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.solver.problem import Problem, Relaxation

MOST_ROUNDS = 100
SMOOTH_FROM = 2000  # notes: with so many, the bound is nearly smooth in the multipliers


def relax_capped(problem: Problem, start: Relaxation) -> Relaxation | None:
    """From the relaxation without caps. The notes may come out split."""
    spread = float(np.abs(problem.excess).mean()) or 1.0
    problem = replace(problem, excess=problem.excess / spread)
    premium = start.premium * spread
    multipliers = np.r_[start.price[0] - premium * problem.excess[0], premium, np.zeros(len(problem.caps))]
    unit = float(np.mean((problem.variance * (start.n + problem.held))[start.n > 0]) + np.std(problem.reward)) or 1.0
    ceiling = problem.notes * problem.marginal(problem.room).max()  # a bound above this proves that nothing fits
    ceiling += 1e-6 * (abs(ceiling) + unit)

    radius = 0.5 * unit
    if problem.notes >= SMOOTH_FROM:
        multipliers, radius = _climb(problem, multipliers, unit), 0.002 * unit
    found, visited = None, [multipliers]
    for _ in range(MOST_ROUNDS):
        n, multipliers, inside = _best_in_box(problem, visited, radius)
        visited.append(multipliers)
        bound, _ = _bound(problem, multipliers)
        if bound > ceiling:
            return None
        if inside:
            found = Relaxation(n, bound, _price(problem, multipliers), multipliers[1] / spread)
            below = np.floor(n + 1e-7)
            cost = problem.relaxed_costs(below).sum() + problem.marginal(below + 1) @ (n - below)
            if cost - bound <= problem.tolerance(n) / 20 + 1e-9 * unit:
                break
        radius *= 0.5 if inside else 2.5
    return found


def _price(problem: Problem, multipliers: Floats) -> Floats:
    return multipliers[0] + multipliers[1] * problem.excess - multipliers[2:][problem.groups].sum(axis=0)


def _shortfall(problem: Problem, n: Counts) -> Floats:
    return np.r_[problem.notes - n.sum(), -(problem.excess @ n), problem.use(n) - problem.caps]


def _bound(problem: Problem, multipliers: Floats) -> tuple[float, Floats]:
    """The lower bound that the multipliers prove, and its slope in each of them."""
    supply = problem.supply(_price(problem, multipliers))
    shortfall = _shortfall(problem, supply)
    return float(problem.relaxed_costs(supply).sum() + multipliers @ shortfall), shortfall


def _climb(problem: Problem, multipliers: Floats, unit: float) -> Floats:
    """Come near the best multipliers by L-BFGS, so that the boxes can be small."""
    from scipy.optimize import minimize

    members = problem.use(np.ones(len(problem.room)))
    scale = unit * np.r_[1, 1, np.sqrt(len(problem.room) / np.maximum(members, 1))]

    def descent(scaled: Floats) -> tuple[float, Floats]:
        bound, slope = _bound(problem, scaled * scale)
        return -bound / (unit * problem.notes), -slope * scale / (unit * problem.notes)

    limits = [(None, None)] + [(0, None)] * (len(scale) - 1)
    options = {"maxfun": 60, "ftol": 1e-7}
    return minimize(descent, multipliers / scale, jac=True, method="L-BFGS-B", bounds=limits, options=options).x * scale


def _best_in_box(problem: Problem, visited: list[Floats], radius: float) -> tuple[Floats, Floats, bool]:
    """The notes, the multipliers, and whether the notes meet every constraint, as they do unless the box binds."""
    centre = visited[-1]
    lowest = np.r_[-1.0, np.maximum(-centre[1:] / radius, -1)]
    price, sway = _price(problem, centre), 1 + np.abs(problem.excess)
    fall, rise = radius * (sway + len(problem.groups)), radius * (sway - lowest[2:][problem.groups].sum(axis=0))
    low, high = problem.supply(price - fall), problem.supply(price + rise)
    loans = np.flatnonzero(high > low)
    if len(loans) > (enough := (20 * problem.notes + 500) * 2 ** max(len(visited) - 4, 0)):
        # Far more loans than notes: leave the dearest out of the first rounds. If one matters, the bound shows it.
        dearness = np.where(low[loans] > 0, -np.inf, problem.marginal(np.ones(1), loans) - price[loans])
        loans = loans[np.sort(np.argpartition(dearness, enough)[:enough])]

    # Each loan's notes are cut into pieces, at prices across its range and at all those tried before.
    doubtful = problem[loans]
    across = np.linspace(price[loans] - fall[loans], price[loans] + rise[loans], 7)
    tried = np.clip([_price(doubtful, multipliers) for multipliers in visited], across[0], across[-1])
    supplies = doubtful.supply(np.sort(np.vstack([across, tried]), axis=0))
    piece, column = np.nonzero(np.diff(supplies, axis=0))
    loan, start, end = loans[column], supplies[piece, column], supplies[piece + 1, column]
    costs = (problem.relaxed_costs(end, loan) - problem.relaxed_costs(start, loan)) / (end - start)

    # Costs are taken from the centre's prices and in units of the radius, so the box is ±1 and well scaled.
    bought, moves, short, over = _linear_programme(
        problem, loan, (costs - price[loan]) / radius, end - start, _shortfall(problem, low), lowest
    )
    multipliers = centre + radius * moves
    multipliers[1:] = np.maximum(multipliers[1:], 0)
    inside = short.max() < 1e-6 and over[lowest <= -1].max() < 1e-6
    return low.astype(float) + np.bincount(loan, bought, len(low)), multipliers, bool(inside)


def _linear_programme(
    problem: Problem, loan: Counts, costs: Floats, sizes: Counts, needed: np.ndarray, lowest: Floats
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
