"""Where the history has evidence, how much, and flags for the listings that stand outside it."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from lendfolio.loans.arrays import Floats
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.timeline import DEFAULTED, MONTHS_SEEN
from lendfolio.risk import inputs
from lendfolio.risk.flags import Flag, FlagKind

MARGIN = 0.1  # of the history's range, beyond which a value is clearly outside it
WELL_OBSERVED = 50  # loans
NEW_VALUE_CHANCE = 0.002  # where the history keeps turning up new categories, one more is no surprise
# An assumption: at ages that no loan has reached, the hazard is within a factor of two, 19 times in 20.
EXTRAPOLATION_ERROR = np.log(2) / 2
# A new state, or a longer wait since bad news, is no reason to distrust a score.
UNCHECKED = ("state", "sub_grade", "months_since", "credit_history_months", "term_months")


@dataclass(frozen=True)
class Support:
    """It covers constant columns too, which no model learns from: a book without joint loans says nothing of them."""

    ranges: dict[str, list[float]]
    levels: dict[str, list[str]]
    never_blank: list[str]
    oldest_age: dict[str, int]  # by term
    defaults: int

    @classmethod
    def of(cls, book: pl.DataFrame, relied_on: list[str], excluded: tuple[str, ...] = ()) -> Self:
        ranges, levels = {}, {}
        for column in book.select(
            name for name in inputs.allowed(book) if not name.startswith(UNCHECKED) and name not in excluded
        ):
            if column.dtype == pl.String:
                counts = column.drop_nulls().unique_counts()
                if (counts == 1).sum() <= NEW_VALUE_CHANCE * column.count():
                    levels[column.name] = column.drop_nulls().unique().sort().to_list()
            elif column.name in relied_on:
                ranges[column.name] = _widened(column)
        ages = book.group_by("term_months").agg(age=MONTHS_SEEN.top_k(WELL_OBSERVED).min()).sort("term_months")
        never_blank = [name for name in relied_on if book[name].null_count() == 0]
        oldest_age = {str(term): age for term, age in ages.rows()}
        return cls(ranges, levels, never_blank, oldest_age, book.select(DEFAULTED.sum()).item())

    def hazard_error(self, loans: pl.DataFrame, lifetimes: Lifetimes) -> Floats:
        """√(1 / defaults + (share × EXTRAPOLATION_ERROR)²), in log hazard.

        The first is the sampling error of a rate that rests on so many events. The share is that of the loan's PD which
        falls beyond the ages seen for its term.
        """
        seen = loans["term_months"].cast(pl.String).replace_strict(self.oldest_age, default=0, return_dtype=pl.Int32)
        is_beyond = np.arange(lifetimes.default.shape[1]) >= seen.to_numpy()[:, None]
        share = (lifetimes.default * is_beyond).sum(axis=1) / np.maximum(lifetimes.pd, 1e-30)
        return np.sqrt(1 / max(self.defaults, 1) + (share * EXTRAPOLATION_ERROR) ** 2)

    def flags(self, listings: pl.DataFrame) -> list[Flag]:
        """Those that some listing has, and always the one for extrapolated hazards."""
        flags: list[Flag] = []

        def check(kind: FlagKind, name: str, is_outside: pl.Expr, history: str) -> None:
            if (values := listings.filter(is_outside)[name].unique()).len():
                label = inputs.describe(name).label
                texts = [f"{label} is {inputs.spell(name, value)} ({history})" for value in values]
                detail = pl.col(name).replace_strict(values, texts, default=None, return_dtype=pl.String)
                flags.append(Flag(kind, name, detail).only_where(is_outside))

        for name, (low, high, least, most) in self.ranges.items():
            span = f"the history runs from {inputs.spell(name, least)} to {inputs.spell(name, most)}"
            check(FlagKind.BEYOND_RANGE, name, ~pl.col(name).is_between(low, high), span)
        for name, levels in self.levels.items():
            if name in listings:
                check(FlagKind.NEW_VALUE, name, ~pl.col(name).is_in(levels), "the history has none")
        for name in self.never_blank:
            check(FlagKind.BLANK, name, pl.col(name).is_null(), "the history always has it")
        term = pl.col("term_months")
        age = term.cast(pl.String).replace_strict(self.oldest_age, default=None, return_dtype=pl.Int32)
        check(FlagKind.NEW_VALUE, "term_months", age.is_null(), "the history has none")
        beyond = Flag(FlagKind.EXTRAPOLATED, "term_months", pl.format("hazards extrapolated beyond month {}", age))
        return [*flags, beyond.only_where(age < 0.9 * term)]

    def state(self) -> dict[str, Any]:
        return asdict(self)


def _widened(column: pl.Series) -> list[float]:
    """The limits beyond which to flag, then the history's own."""
    least, most = np.array([column.min(), column.max()], float).tolist()
    if inputs.describe(column.name).unit == "money" and least >= 0:
        return [least / 2, most * 1.5, least, most]
    # One more inquiry than the book has seen is still the same kind of borrower.
    margin = max(MARGIN * (most - least), 1 if (column == column.round()).all() else 0)
    return [least - margin, most + margin, least, most]
