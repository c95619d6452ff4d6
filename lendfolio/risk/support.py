"""Where the history has evidence, and flags for the listings that stand outside it."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from lendfolio.loans.timeline import MONTHS_SEEN
from lendfolio.risk import inputs

OUTSIDE = "outside the history: "
MARGIN = 0.1  # of the history's range, beyond which a value is clearly outside it
WELL_OBSERVED = 50  # loans
NEW_VALUE_CHANCE = 0.002  # where the history keeps turning up new categories, one more is no surprise
# A new state, or a longer wait since bad news, is no reason to distrust a score.
UNCHECKED = ("state", "sub_grade", "months_since", "credit_history_months", "term_months")


@dataclass(frozen=True)
class Support:
    """It covers constant columns too, which no model learns from: a book without joint loans says nothing of them."""

    ranges: dict[str, list[float]]
    levels: dict[str, list[str]]
    never_blank: list[str]
    oldest_age: dict[str, int]  # by term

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
        return cls(ranges, levels, never_blank, {str(term): age for term, age in ages.rows()})

    def flags(self, listings: pl.DataFrame) -> pl.Series:
        """Each listing's flags, joined by semicolons."""
        flags = []
        for name, (low, high, least, most) in self.ranges.items():
            span = f"the history runs from {inputs.spell(name, least)} to {inputs.spell(name, most)}"
            flags.append(_flag(listings, name, ~pl.col(name).is_between(low, high), span))
        for name, levels in self.levels.items():
            if name in listings:
                flags.append(_flag(listings, name, ~pl.col(name).is_in(levels), "the history has none"))
        flags += [
            _flag(listings, name, pl.col(name).is_null(), "the history always has it") for name in self.never_blank
        ]
        term = pl.col("term_months")
        age = term.cast(pl.String).replace_strict(self.oldest_age, default=None, return_dtype=pl.Int32)
        flags.append(_flag(listings, "term_months", age.is_null(), "the history has none"))
        flags.append(pl.when(age < 0.9 * term).then(pl.format("hazards extrapolated beyond month {}", age)))
        return listings.select(flags=pl.concat_str(flags, separator="; ", ignore_nulls=True)).to_series()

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


def _flag(listings: pl.DataFrame, name: str, is_outside: pl.Expr, history: str) -> pl.Expr:
    label = inputs.describe(name).label
    values = listings.filter(is_outside)[name].unique()
    texts = [f"{OUTSIDE}{label} is {inputs.spell(name, value)} ({history})" for value in values]
    if not texts:
        return pl.repeat(None, pl.len(), dtype=pl.String)
    return pl.when(is_outside).then(pl.col(name).replace_strict(values, texts, default=None, return_dtype=pl.String))
