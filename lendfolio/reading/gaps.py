"""Columns of payments that a book has, but that are blank where loans must have paid."""

from collections.abc import Iterable
from datetime import date

import polars as pl

from lendfolio.loans.timeline import DEFAULTED, REPAID, payments_due

FEW = 0.05  # of the loans that must have paid
ENOUGH_DEFAULTS = 10


def unfilled_columns(batches: Iterable[pl.DataFrame], snapshot: date | None) -> set[str]:
    """Those to treat as absent. In any other, a blank means that the borrower never paid."""
    now = pl.col("snapshot_date").fill_null(pl.lit(snapshot, pl.Date))
    must_have_paid = REPAID | ((pl.col("status") == "current") & (payments_due(now) > 2))
    shows_nothing = pl.col("last_payment_date").is_null() & pl.col("paid").is_null()
    counts = {
        "payers": must_have_paid,
        "blank_payers": must_have_paid & shows_nothing,
        "defaults": DEFAULTED,
        "blank_defaults": DEFAULTED & shows_nothing,
        "paid": pl.col("paid").is_not_null(),
        "recoveries": pl.col("recoveries").is_not_null(),
    }
    sums = [(pl.col("reason").is_null() & rows).sum().alias(name) for name, rows in counts.items()]
    found = pl.concat(loans.select(sums) for loans in batches).sum().row(0, named=True)

    unfilled = set()
    if found["blank_payers"] > FEW * found["payers"] or found["blank_defaults"] > max(
        ENOUGH_DEFAULTS, 0.9 * found["defaults"]
    ):
        unfilled.add("last_payment_date")
    if found["payers"] and not found["paid"]:
        unfilled |= {"paid"} if found["recoveries"] else {"paid", "recoveries"}
    return unfilled
