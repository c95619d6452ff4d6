"""Conditions on loans that users write, in the syntax of SQL's WHERE."""

import polars as pl

from lendfolio.errors import SettingsError


def matching(loans: pl.DataFrame, condition: str, setting: str) -> pl.Series:
    """Which rows meet a condition such as `grade IN ('A', 'B') AND debt_to_income < 0.3`. A missing value does not."""
    try:
        matches = loans.with_columns(_matches=pl.sql_expr(condition))["_matches"]
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise SettingsError(f"{setting} cannot be applied: {cause}. Write it like: grade IN ('A', 'B')") from None
    if matches.dtype != pl.Boolean:
        raise SettingsError(f"{setting} is not a condition. Write it like: term_months = 36")
    return matches.fill_null(False)
