"""The reference loan, against which every other is explained."""

from collections.abc import Iterable

import polars as pl

from lendfolio.loans.sampling import evenly_spaced
from lendfolio.risk.inputs import BLANK_IS_NEVER

SAMPLE = 20_000

ReferenceLoan = dict[str, float | str | None]


def reference_loan(book: pl.DataFrame, columns: Iterable[str]) -> ReferenceLoan:
    """The history's median of each number and of the sub-grade, and its commonest category and term."""
    sample = evenly_spaced(book.select(*dict.fromkeys([*columns, "term_months"])), SAMPLE)
    return {column.name: _typical(column) for column in sample}


def _typical(column: pl.Series) -> float | str | None:
    known = column.drop_nulls().sort()
    if known.is_empty() or (column.name in BLANK_IS_NEVER and known.len() < column.null_count()):
        return None
    is_counted = column.name == "term_months" or (column.dtype == pl.String and column.name != "sub_grade")
    typical: float | str = known.mode().sort()[0] if is_counted else known[known.len() // 2]
    return typical
