"""What an investor already has, as it bears on the next orders."""

from dataclasses import dataclass, field

import polars as pl

from lendfolio.portfolio.forecast import Forecast
from lendfolio.portfolio.listings import valid_scores
from lendfolio.portfolio.notes import DESCRIPTION, held_notes, valid_stakes, valued
from lendfolio.settings.portfolio import CAPPED_COLUMNS

POSITIONS = pl.Schema(
    {"loan_id": pl.String, "balance": pl.Float64, "unseen": pl.Float64}
    | dict.fromkeys(("expected_return", "risk"), pl.Float64)
    | dict.fromkeys(CAPPED_COLUMNS.values(), pl.String)
)


@dataclass(frozen=True)
class Owned:
    """`positions` has a row for each loan with a balance. `unseen` is what its `available` does not reflect yet."""

    positions: pl.DataFrame = field(default_factory=POSITIONS.to_frame)
    placed: float = 0.0
    received: float = 0.0

    def cash(self, budget: float) -> float:
        """The budget is all that was put into the account, so gains add to the cash and losses are not made good."""
        return budget - self.placed + self.received

    @classmethod
    def of(
        cls,
        stakes: pl.DataFrame,
        scores: pl.DataFrame | None = None,
        book: pl.DataFrame | None = None,
        forecast: Forecast | None = None,
    ) -> "Owned":
        """From `loan_id, amount` (`Ledger.stakes()`, or holdings alone), and whatever else is known of those loans.

        A stake in a loan that the book does not show counts in full. Reading a book takes the forecast.
        """
        stakes = valid_stakes(stakes)
        positions = stakes.group_by("loan_id", maintain_order=True).agg(
            pl.col(DESCRIPTION).drop_nulls().last(), balance=pl.col("amount").sum(), unseen=0.0
        )
        received = 0.0
        if scores is not None:
            today = valid_scores(scores).drop_nulls("expected_return")
            # A listing that needs just what it did when an order was chosen has not been read again since.
            stale = stakes.join(today.select("loan_id", "available"), on=["loan_id", "available"], how="semi")
            positions = _updated(positions, stale.group_by("loan_id").agg(unseen=pl.col("amount").sum()))
            positions = _updated(positions, today.drop("balance", strict=False))
        if book is not None:
            if forecast is None:
                raise TypeError("Owned.of needs the forecast to read a book")
            if parts := [figures for figures, _ in valued(held_notes(stakes, book), forecast)]:
                issued = pl.concat(parts).rename({"return_ahead": "expected_return"})
                positions, received = _updated(positions, issued), float(issued["received"].sum())
        positions = positions.filter(pl.col("balance") > 0).select(POSITIONS.names()).cast(POSITIONS)
        return cls(positions, float(stakes["amount"].sum()), received)


def _updated(positions: pl.DataFrame, newer: pl.DataFrame) -> pl.DataFrame:
    known = [pl.col(name).cast(kind) for name, kind in POSITIONS.items() if name in newer.columns]
    return positions.update(newer.select(known), on="loan_id")
