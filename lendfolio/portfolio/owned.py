"""What an investor already has, as it bears on the next orders."""

from dataclasses import dataclass, field

import polars as pl

from lendfolio.settings.portfolio import CAPPED_COLUMNS
from lendfolio.valuation.forecast import EXPOSURE

POSITIONS = pl.Schema(
    {"loan_id": pl.String, "balance": pl.Float64, "unseen": pl.Float64}
    | dict.fromkeys(("expected_return", "risk", *EXPOSURE), pl.Float64)
    | dict.fromkeys(CAPPED_COLUMNS.values(), pl.String)
)


@dataclass(frozen=True)
class Owned:
    """`positions` has a row for each loan with a balance. `unseen` is what its `available` does not reflect yet."""

    positions: pl.DataFrame = field(default_factory=POSITIONS.to_frame)
    placed: float = 0.0
    received: float = 0.0
    described_by: tuple[pl.DataFrame, ...] = ()  # tables with `loan_id` and any other columns, the most trusted first

    def values_of(self, column: str) -> pl.Series:
        """Each position's value in a capped column, as text. It is null where no table has it."""
        if column in CAPPED_COLUMNS.values():
            return self.positions[column]
        known = (
            table.select(id=pl.col("loan_id").cast(pl.String), value=pl.col(column).cast(pl.String))
            for table in self.described_by
            if column in table.columns
        )
        values = pl.concat([pl.DataFrame(schema={"id": pl.String, "value": pl.String}), *known]).drop_nulls()
        values = values.filter(pl.col("id").is_in(self.positions["loan_id"].implode())).unique("id", keep="first")
        return self.positions.select(id="loan_id").join(values, "id", "left", maintain_order="left")["value"]

    def cash(self, budget: float) -> float:
        """The budget is all that was put into the account, so gains add to the cash and losses are not made good."""
        return budget - self.placed + self.received
