"""Stakes as the next orders must allow for them."""

from typing import Any

import polars as pl

from lendfolio.account.notes import held_notes, valued
from lendfolio.account.stakes import DESCRIPTION, valid_stakes
from lendfolio.loans.tables import as_polars
from lendfolio.loans.timeline import as_book
from lendfolio.portfolio.listings import valid_scores
from lendfolio.portfolio.owned import POSITIONS, Owned
from lendfolio.portfolio.risk import has_exposure
from lendfolio.valuation.forecast import EXPOSURE, Forecast


def owned_from(
    stakes: Any,
    scores: Any = None,
    book: Any = None,
    forecast: Forecast | None = None,
) -> Owned:
    """From `loan_id, amount` (`Ledger.stakes()`, or holdings alone), and whatever else is known of those loans.

    A stake in a loan that the book does not show counts in full. Reading a book takes the forecast.
    """
    stakes, scores, book = (None if table is None else as_polars(table) for table in (stakes, scores, book))
    described_by = tuple(table for table in (book, scores, stakes) if table is not None)
    stakes = valid_stakes(stakes)
    positions = stakes.group_by("loan_id", maintain_order=True).agg(
        pl.col(DESCRIPTION).drop_nulls().last(), balance=pl.col("amount").sum(), unseen=0.0
    )
    positions = positions.with_columns(pl.lit(None, pl.Float64).alias(name) for name in EXPOSURE)
    received = 0.0
    if scores is not None:
        today = valid_scores(scores).drop_nulls("expected_return")
        # A listing that needs just what it did when an order was chosen has not been read again since.
        stale = stakes.join(today.select("loan_id", "available"), on=["loan_id", "available"], how="semi")
        positions = _updated(positions, stale.group_by("loan_id").agg(unseen=pl.col("amount").sum()))
        unused = ["balance"] if has_exposure(today) else ["balance", *EXPOSURE]
        positions = _updated(positions, today.drop(unused, strict=False))
    if book is not None:
        if forecast is None:
            raise TypeError("owned_from needs the forecast to read a book")
        if parts := [figures for figures, _ in valued(held_notes(stakes, as_book(book)), forecast)]:
            issued = pl.concat(parts).rename({"return_ahead": "expected_return"})
            positions, received = _updated(positions, issued), float(issued["received"].sum())
    positions = positions.filter(pl.col("balance") > 0).select(POSITIONS.names()).cast(POSITIONS)
    return Owned(positions, float(stakes["amount"].sum()), received, described_by)


def _updated(positions: pl.DataFrame, newer: pl.DataFrame) -> pl.DataFrame:
    known = [pl.col(name).cast(kind) for name, kind in POSITIONS.items() if name in newer.columns]
    return positions.update(newer.select(known), on="loan_id")
