"""Which of the scored listings may be bought."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from lendfolio.errors import InputError
from lendfolio.loans.selection import matching
from lendfolio.loans.tables import as_polars
from lendfolio.portfolio.risk import has_exposure
from lendfolio.settings.portfolio import PortfolioSettings
from lendfolio.valuation.forecast import EXPOSURE

NUMBERS = ("expected_return", "risk", "available")


def checked(table: Any, numbers: tuple[str, ...], what: str) -> pl.DataFrame:
    """The table with ids as text and `numbers` as finite numbers or nulls."""
    table = as_polars(table)
    if missing := [name for name in ("loan_id", *numbers) if name not in table.columns]:
        raise InputError(f"The {what} lack {', '.join(missing)}. Give the columns loan_id, {', '.join(numbers)}.")
    typed = table.with_columns(pl.col("loan_id").cast(pl.String), pl.col(numbers).cast(pl.Float64, strict=False))
    for name in numbers:
        refuse(
            typed, table[name].is_not_null() & ~typed[name].is_finite().fill_null(False), what, f"{name} is no number"
        )
    return typed


def refuse(table: pl.DataFrame, faulty: pl.Series, what: str, fault: str) -> None:
    if faulty.any():
        row = faulty.arg_true()[0]
        raise InputError(
            f"In {faulty.sum():,} of the {what}, {fault} (first in row {row + 1}, loan {table['loan_id'][row]!r}). "
            "Correct or remove those rows."
        )


def valid_scores(scores: Any) -> pl.DataFrame:
    """The scores, typed. A row without a return or a risk passes only if a flag says why it has none."""
    scores = checked(scores, NUMBERS, "scores")
    ids, unscored = scores["loan_id"], scores["expected_return"].is_null()
    explained = unscored & _has_flags(scores)
    refuse(scores, ~explained & (ids.fill_null("") == ""), "scores", "loan_id is empty")
    refuse(scores, ~explained & ids.set(explained, None).is_duplicated(), "scores", "loan_id is repeated")
    for name in NUMBERS:
        refuse(scores, ~explained & scores[name].is_null(), "scores", f"{name} is empty")
    for name in ("risk", "available"):
        refuse(scores, ~explained & (scores[name] < 0), "scores", f"{name} is negative")
    refuse(scores, scores["expected_return"] > 2, "scores", "expected_return is above 200%, where 6% should be 0.06")
    if has_exposure(scores):
        scores = checked(scores, EXPOSURE, "scores")
        for name in EXPOSURE:
            refuse(scores, ~explained & (scores[name].fill_null(-1) < 0), "scores", f"{name} is empty or negative")
        refuse(scores, scores["pd"] > 1, "scores", "pd is above 1, where 6% should be 0.06")
    return scores


def eligible(
    scores: pl.DataFrame, settings: PortfolioSettings, categories: Mapping[str, list[str]] | None = None
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The listings that the user would buy, and how many are left out for each cause."""
    causes = {"could not be scored": scores["expected_return"].is_null()}
    if not settings.keep_flagged:
        if scores.schema.get("outside_history") == pl.Boolean:
            causes["outside the history"] = scores["outside_history"]
        else:  # scores from elsewhere, whose flags are only text
            causes["flagged"] = _has_flags(scores)
    if not settings.keep_expired and scores.schema.get("expiry_date") == scores.schema.get("snapshot_date") == pl.Date:
        causes["expired"] = scores["expiry_date"] < scores["snapshot_date"]
    if settings.where:
        causes["filtered out"] = ~matching(scores, settings.where, "portfolio.where", categories)
    kept, left_out = pl.repeat(True, scores.height, eager=True), {}
    for cause, applies in causes.items():
        dropped = kept & applies.fill_null(False)
        kept &= ~dropped
        left_out[cause] = int(dropped.sum())
    return scores.filter(kept), left_out


def tally(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {cause}" for cause, count in left_out.items())


def _has_flags(scores: pl.DataFrame) -> pl.Series:
    texts = scores.get_column("flags", default=pl.repeat("", scores.height, eager=True))
    return texts.cast(pl.String).fill_null("") != ""
