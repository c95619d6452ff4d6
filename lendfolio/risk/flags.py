"""Warnings on a score. A flag's kind decides what may be bought, and its text is only for people."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import polars as pl

SEPARATOR = "; "
# Flat, so that scores can be saved as CSV. `flags` and `flag_codes` have an entry for each flag, in the same order.
FLAG_COLUMNS = pl.Schema({"flags": pl.String, "flag_codes": pl.String, "outside_history": pl.Boolean})


class FlagKind(StrEnum):
    BEYOND_RANGE = "beyond_range"
    NEW_VALUE = "new_value"
    BLANK = "blank"
    REAL_LOAN = "real_loan"  # scored by a model of simulated ones
    EXTRAPOLATED = "extrapolated"  # the history has loans like it, but none that have run so long

    @property
    def is_outside_history(self) -> bool:
        return self is not FlagKind.EXTRAPOLATED

    @classmethod
    def of(cls, code: str) -> "FlagKind":
        return cls(code.partition(":")[0])


class Flag(NamedTuple):
    kind: FlagKind
    column: str
    detail: pl.Expr  # what is amiss with each listing, in words; null for those that it does not apply to

    @property
    def code(self) -> str:
        return f"{self.kind}:{self.column}"

    def only_where(self, condition: pl.Expr) -> "Flag":
        return self._replace(detail=pl.when(condition).then(self.detail))


def flag_columns(listings: pl.DataFrame, flags: Sequence[Flag]) -> pl.DataFrame:
    """`FLAG_COLUMNS` for each listing."""
    details = listings.select(
        flag.detail.str.replace_all(SEPARATOR, ", ", literal=True).alias(str(place)) for place, flag in enumerate(flags)
    )
    texts, codes, outside = [], [], []
    for name, flag in zip(details.columns, flags, strict=True):
        applies = pl.col(name).is_not_null()
        texts.append("outside the history: " + pl.col(name) if flag.kind.is_outside_history else pl.col(name))
        codes.append(pl.when(applies).then(pl.lit(flag.code)))
        outside.append(applies & flag.kind.is_outside_history)
    return details.select(
        flags=pl.concat_str(texts, separator=SEPARATOR, ignore_nulls=True),
        flag_codes=pl.concat_str(codes, separator=SEPARATOR, ignore_nulls=True),
        outside_history=pl.any_horizontal(outside),
    )
