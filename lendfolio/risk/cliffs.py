"""Cliffs: corners of two features, such as "cards nearly full and two inquiries", where risk jumps.

Smooth curves blur them, so each that a large book proves gets a column of its own in the design.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lendfolio.parallel import slices, threaded
from lendfolio.risk.encoder import MANY_LEVELS, Encoder
from lendfolio.risk.inputs import BLANK_IS_NEVER

CUTS = np.r_[0.03, np.arange(1, 12) / 12, 0.97]  # quantiles at which a number may be cut
MOST_NUMBERS = 16
BLOCK = 16_384  # loans at a time
SHORTLIST, MOST_CLIFFS = 200, 24
PROOF = 20  # the χ² that a cliff needs: chance gives it to about one candidate in 100,000
RIDGE = 10  # in defaults: a corner with few of them proves nothing


@dataclass(frozen=True)
class Cliffs:
    """A loan is in a cliff if side × (its encoded row − cut) > 0 for both of the cliff's conditions."""

    rows: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), int))  # cliffs × 2
    cuts: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.float32))
    sides: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), int))
    directions: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # the way that risk must jump, or 0

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: np.ndarray) -> Self:
        return type(self)(self.rows[some], self.cuts[some], self.sides[some], self.directions[some])

    def indicators(self, encoded: np.ndarray) -> np.ndarray:
        """Cliffs × loans."""
        return ((encoded[self.rows] > self.cuts[..., None]) == (self.sides[..., None] > 0)).all(axis=1)


def find_cliffs(encoder: Encoder, encoded: np.ndarray, defaulted: np.ndarray, expected: np.ndarray) -> Cliffs:
    """Those that explain most of what a model without them missed, by forward selection on score tests."""
    surprise, variance = (each.astype(np.float32) for each in (defaulted - expected, expected * (1 - expected)))
    surprise -= variance * (surprise.sum() / variance.sum())  # a miss in the overall level is no cliff
    candidates = _shortlist(encoder, encoded, expected, surprise, variance)

    def sums(loans: slice) -> np.ndarray:
        """The information, with the score as a last column."""
        part = encoded[:, loans]
        columns = np.vstack([np.ones_like(part[:1]), part, candidates.indicators(part)])
        weighted = columns * np.sqrt(variance[loans])
        return np.column_stack([weighted @ weighted.T, columns @ surprise[loans]])

    total = _summed(sums, len(surprise))
    score, information = total[:, -1], total[:, :-1] + RIDGE * np.eye(len(total))

    def account_for(column: int) -> None:
        """Sweep it out, so that the others are credited only with what it leaves."""
        share = information[:, column] / information[column, column]
        score[:] -= share * score[column]
        information[:] -= np.outer(share, information[column])

    known = 1 + len(encoded)
    for column in range(known):
        account_for(column)
    chosen: list[int] = []
    while len(chosen) < min(MOST_CLIFFS, len(candidates)):
        is_allowed = score[known:] * candidates.directions >= 0
        evidence = is_allowed * score[known:] ** 2 / np.maximum(information.diagonal()[known:], RIDGE)
        if evidence.max() < PROOF:
            break
        chosen.append(int(evidence.argmax()))
        account_for(known + chosen[-1])
    return candidates[np.array(chosen, int)]


def _shortlist(
    encoder: Encoder, encoded: np.ndarray, expected: np.ndarray, surprise: np.ndarray, variance: np.ndarray
) -> Cliffs:
    """For each pair of rows, and each side of both, the most surprising corner that keeps to the known directions."""
    rows, cuts, ways = _steps(encoder, encoded, expected)

    def sums(loans: slice) -> np.ndarray:
        above = np.vstack([encoded[rows, loans] > cuts[:, None], np.ones_like(encoded[:1, loans])])
        return np.stack([(above * weight[loans]) @ above.T for weight in (surprise, variance)])

    # Sums over the corners below a cut follow from those above it, which quarters the work.
    count = len(rows)
    either = np.block([[np.eye(count), np.zeros((count, 1))], [-np.eye(count), np.ones((count, 1))]])
    excess, spread = either @ _summed(sums, len(surprise)) @ either.T

    pairs = np.column_stack(np.triu_indices(2 * count))  # a condition paired with itself is a step in one feature
    sides, steps = np.where(pairs < count, 1, -1), pairs % count
    excess, spread, leans = excess[*pairs.T], spread[*pairs.T], sides * ways[steps]
    evidence = excess**2 / (spread * (1 - spread / variance.sum()) + RIDGE) * (leans * excess[:, None] >= 0).all(axis=1)
    order = np.argsort(-evidence, kind="stable")
    kinds = np.sort(2 * rows[steps[order]] + (sides[order] > 0), axis=1) @ [2 * len(encoded), 1]
    best = order[np.sort(np.unique(kinds, return_index=True)[1])[:SHORTLIST]]
    best = best[evidence[best] > 0]
    return Cliffs(rows[steps[best]], cuts[steps[best]], sides[best], np.sign(leans[best].sum(axis=1)))


def _summed(sums: Callable[[slice], np.ndarray], loans: int) -> np.ndarray:
    return np.sum(threaded(sums, slices(loans, BLOCK)), axis=0, dtype=float)


def _steps(encoder: Encoder, encoded: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where a loan may be cut: the encoded row, the value, and the way that risk is known to move across it."""
    slopes = encoded[: len(encoder.numbers)]
    strongest = np.argsort(-np.abs(slopes @ (expected - expected.mean()).astype(np.float32)))[:MOST_NUMBERS]
    steps = []
    for row, (name, kind) in enumerate(encoder.columns):
        if kind == "slope" and row in strongest and name not in BLANK_IS_NEVER:
            cuts = np.unique(np.quantile(encoded[row, :: max(1, len(expected) // 20_000)], CUTS, method="lower"))
            steps += [(row, cut, encoder.directions.get(name, 0)) for cut in cuts]
        elif kind == "missing":
            steps.append((row, 0.5, -(name in BLANK_IS_NEVER)))
        elif kind == "level" and len(encoder.levels[name]) <= MANY_LEVELS:
            steps.append((row, 0.5, 0))
    rows, cuts, ways = np.array(steps).reshape(-1, 3).T
    return rows.astype(int), cuts.astype(np.float32), ways.astype(int)
