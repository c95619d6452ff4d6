"""The best multipliers within a box, by a small linear programme.

While the multipliers stay in the box, each loan's price stays in a range. Notes that cost less are bought throughout
and notes that cost more never are, so only those within the range enter the programme, in pieces:

    minimise    Σ_j cost_j x_j + Σ_r (short_r + fall_r × over_r)
    subject to  Σ_j a_rj x_j + short_r − over_r = shortfall_r   for each row r,
                0 ≤ x_j ≤ size_j,   short ≥ 0,   over ≥ 0.

Costs are measured from the prices at the box's centre, in radii, which keeps the programme well scaled. Its dual
values are then the multipliers' moves, and the charges for missing a row hold each move within [−fall_r, 1].
"""

from typing import NamedTuple

import numpy as np

from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.solver.dual import (
    FIRST_GROUP_ROW,
    GROUP_ROWS,
    INEQUALITIES,
    NOTES_ROW,
    TARGET_ROW,
    Multipliers,
    shortfall,
)
from lendfolio.portfolio.solver.problem import Problem

CUTS = 7  # prices across each loan's range: more give a truer cost curve, and a larger programme
ROW_TOLERANCE = 1e-6  # a row missed by less is met: HiGHS itself works to 1e-7

# With far more loans than notes, few can be bought, so the first rounds take only a shortlist of the cheapest.
SHORTLIST_PER_NOTE, SHORTLIST_EXTRA = 20, 500
SHORTLIST_ROUNDS = 4  # it then doubles each round, so that no loan is left out for good


class BoxOptimum(NamedTuple):
    n: Floats
    multipliers: Multipliers
    is_feasible: bool  # the notes meet every constraint, as they do unless the box holds a multiplier back


class _PriceRange(NamedTuple):
    """Each loan's price, over the box."""

    lowest: Floats
    centre: Floats
    highest: Floats


class _Pieces(NamedTuple):
    """Runs of a loan's notes, each taken to cost its mean."""

    loan: Counts
    size: Counts
    cost: Floats  # of a note


class _Purchase(NamedTuple):
    bought: Floats  # notes of each piece
    moves: Floats  # of each row's multiplier, in radii
    short: Floats  # by row
    over: Floats


def best_in_box(problem: Problem, visited: list[Multipliers], radius: float) -> BoxOptimum:
    """The box is centred on the last of `visited`, which has the multipliers of every round so far."""
    centre = visited[-1]
    fall = np.ones(len(centre.by_row))  # in radii: an inequality's multiplier stops at zero
    fall[INEQUALITIES] = np.minimum(centre.by_row[INEQUALITIES] / radius, 1)

    prices = _price_range(problem, centre, radius, fall)
    certain = problem.supply(prices.lowest)
    pieces = _cut(problem, _loans_in_doubt(problem, prices, certain, rounds=len(visited)), prices, visited)
    pieces = pieces._replace(cost=(pieces.cost - prices.centre[pieces.loan]) / radius)
    purchase = _buy(problem, pieces, shortfall(problem, certain), fall)

    moved = centre.by_row + radius * purchase.moves
    moved[INEQUALITIES] = np.maximum(moved[INEQUALITIES], 0)
    # A row may have room to spare only if its multiplier was free to reach zero.
    is_feasible = purchase.short.max() < ROW_TOLERANCE and purchase.over[fall >= 1].max() < ROW_TOLERANCE
    n = certain.astype(float) + np.bincount(pieces.loan, purchase.bought, len(certain))
    return BoxOptimum(n, Multipliers(moved), bool(is_feasible))


def _price_range(problem: Problem, centre: Multipliers, radius: float, fall: Floats) -> _PriceRange:
    price = centre.price(problem)
    by_level_and_premium = 1 + np.abs(problem.excess)
    by_rising_tolls = len(problem.groups)
    by_falling_tolls = fall[GROUP_ROWS][problem.groups].sum(axis=0)
    return _PriceRange(
        lowest=price - radius * (by_level_and_premium + by_rising_tolls),
        centre=price,
        highest=price + radius * (by_level_and_premium + by_falling_tolls),
    )


def _loans_in_doubt(problem: Problem, prices: _PriceRange, certain: Counts, rounds: int) -> Counts:
    """Those whose supply varies over the box. If one that matters is left off the shortlist, the bound shows it."""
    loans = np.flatnonzero(problem.supply(prices.highest) > certain)
    shortlist = (SHORTLIST_PER_NOTE * problem.notes + SHORTLIST_EXTRA) * 2 ** max(rounds - SHORTLIST_ROUNDS, 0)
    if len(loans) <= shortlist:
        return loans
    first_note_above_price = problem.marginal(np.ones(1), loans) - prices.centre[loans]
    dearness = np.where(certain[loans] > 0, -np.inf, first_note_above_price)
    return loans[np.sort(np.argpartition(dearness, shortlist)[:shortlist])]


def _cut(problem: Problem, loans: Counts, prices: _PriceRange, visited: list[Multipliers]) -> _Pieces:
    """Cut at prices across each loan's range, and at all those tried before, which gather near the optimum."""
    doubtful = problem[loans]
    across = np.linspace(prices.lowest[loans], prices.highest[loans], CUTS)
    tried = np.clip([multipliers.price(doubtful) for multipliers in visited], across[0], across[-1])
    supplies = doubtful.supply(np.sort(np.vstack([across, tried]), axis=0))  # cuts × loans

    cut, column = np.nonzero(np.diff(supplies, axis=0))
    loan, start, end = loans[column], supplies[cut, column], supplies[cut + 1, column]
    size = end - start
    return _Pieces(loan, size, (problem.relaxed_costs(end, loan) - problem.relaxed_costs(start, loan)) / size)


def _buy(problem: Problem, pieces: _Pieces, needed: np.ndarray, fall: Floats) -> _Purchase:
    """Solve the programme. Its columns are the pieces, then each row's `short`, then each row's `over`."""
    import highspy

    rows, count, cap_kinds = len(needed), len(pieces.loan), len(problem.groups)
    # A piece has an entry in the notes' row, in the target's, and in one group's row for each kind of cap.
    entry_rows = np.column_stack(
        [np.full(count, NOTES_ROW), np.full(count, TARGET_ROW), FIRST_GROUP_ROW + problem.groups[:, pieces.loan].T]
    )
    entries = np.column_stack([np.ones(count), problem.excess[pieces.loan], -np.ones((count, cap_kinds))])

    costs = np.r_[pieces.cost, np.ones(rows), fall]
    lower, upper = np.zeros(len(costs)), np.r_[pieces.size, np.full(2 * rows, np.inf)]
    starts = np.r_[np.arange(count) * entries.shape[1], entries.size + np.arange(2 * rows)].astype(np.int32)
    indices = np.r_[entry_rows.ravel(), np.arange(rows), np.arange(rows)].astype(np.int32)
    values = np.r_[entries.ravel(), np.ones(rows), -np.ones(rows)]

    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("presolve", "off")
    solver.addRows(rows, needed, needed, 0, np.zeros(rows, np.int32), np.zeros(0, np.int32), np.zeros(0))
    solver.addCols(len(costs), costs, lower, upper, len(values), starts, indices, values)
    solver.run()
    answer = solver.getSolution()
    bought, short, over = np.split(np.array(answer.col_value), [count, count + rows])
    return _Purchase(bought, np.array(answer.row_dual), short, over)
