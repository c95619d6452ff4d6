"""Tables that come from pandas."""

from typing import Any

import polars as pl

from lendfolio.errors import InputError
from lendfolio.loans.features import FEATURES
from lendfolio.loans.schema import BIDS, OFFER, OUTCOMES, TERMS

TYPES: dict[str, Any] = {name: pl.String if unit == "category" else pl.Float64 for name, (_, unit) in FEATURES.items()}
TYPES |= {**TERMS, **OUTCOMES, **OFFER, **BIDS, "observed_until": pl.Date}
WANTED = {pl.Date: "dates, such as 2024-01-31", pl.Int32: "whole numbers", pl.Float64: "numbers", pl.String: "text"}


def as_polars(table: Any) -> pl.DataFrame:
    """A polars table as it is. A pandas one gets back the standard types, which a blank or a CSV file changes."""
    if isinstance(table, pl.DataFrame):
        return table
    import pandas

    if not isinstance(table, pandas.DataFrame):
        raise InputError(f"A polars or pandas DataFrame is needed, not a {type(table).__name__}.")
    if "loan_id" in table.index.names and "loan_id" not in table.columns:
        table = table.reset_index("loan_id")
    if table.columns.has_duplicates:
        raise InputError(f"The table has two columns named {table.columns[table.columns.duplicated()][0]}. Drop one.")
    return pl.DataFrame([_typed(_converted(column)) for _, column in table.items()])


def having(table: Any, *names: str) -> pl.DataFrame:
    """`as_polars`, for a table that must have these standard columns."""
    table = as_polars(table)
    if absent := [name for name in names if name not in table.columns]:
        raise InputError(f"The loans lack the standard columns {', '.join(absent)}. `read_loans` makes them all.")
    return table


def _converted(column: Any) -> pl.Series:
    try:
        return pl.from_pandas(column.to_frame()).to_series()
    except (TypeError, ValueError):  # numbers and text in one column
        return pl.from_pandas(column.astype("string").to_frame()).to_series()


def _typed(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Categorical, pl.Enum, pl.Datetime):
        column = column.cast(pl.Date if column.dtype == pl.Datetime else pl.String)
    if (kind := TYPES.get(column.name)) is None or column.dtype == kind:
        return column
    if kind == pl.Date and column.dtype == pl.String:
        typed = column.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    elif kind == pl.String and column.dtype.is_float():  # as whole numbers become, beside a blank
        typed = column.cast(pl.String).str.strip_suffix(".0")
    else:
        typed = column.cast(kind, strict=False)
    misread = typed.is_null() & column.is_not_null()
    if column.dtype.is_numeric() and kind in (pl.Date, pl.Int32):
        misread |= column.is_not_null() if kind == pl.Date else (typed != column).fill_null(False)
    if misread.any():
        row = misread.arg_true()[0]
        raise InputError(f"{column.name} should hold {WANTED[kind]}, but row {row + 1} has {column[row]!r}. Mend it.")
    return typed
