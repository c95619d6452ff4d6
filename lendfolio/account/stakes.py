"""The money that an investor has put into each loan."""

from typing import Any

import polars as pl

from lendfolio.portfolio.listings import checked, refuse
from lendfolio.settings.portfolio import CAPPED_COLUMNS

DESCRIPTION = ("expected_return", "risk", *CAPPED_COLUMNS.values())
STAKES = pl.Schema(
    {"loan_id": pl.String}
    | dict.fromkeys(("amount", "available", "expected_return", "risk"), pl.Float64)
    | dict.fromkeys(CAPPED_COLUMNS.values(), pl.String)
)


def valid_stakes(stakes: Any) -> pl.DataFrame:
    """`loan_id, amount` in the columns of `STAKES`, null where unknown. A loan may have several rows."""
    stakes = checked(stakes, ("amount",), "holdings")
    refuse(stakes, stakes["loan_id"].fill_null("") == "", "holdings", "loan_id is empty")
    refuse(stakes, stakes["amount"].fill_null(-1) < 0, "holdings", "amount is empty or negative")
    absent = {name: None for name in STAKES if name not in stakes.columns}
    return stakes.with_columns(**absent).select(STAKES.names()).cast(STAKES, strict=False).fill_nan(None)
