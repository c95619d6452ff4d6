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

    def cash(self, budget: float) -> float:
        """The budget is all that was put into the account, so gains add to the cash and losses are not made good."""
        return budget - self.placed + self.received
