"""How far behind late loans are, where a status gives only a band such as 31 to 120 days."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from lendfolio.loans.timeline import LAST_PAID_MONTH, month, month_of
from lendfolio.reading.cells import Cells
from lendfolio.reading.sheet import key

NO_END = 36_500  # days, for the last band


def with_bands(loans: pl.DataFrame, statuses: pl.Series, starts: Mapping[str, int], cells: Cells) -> pl.DataFrame:
    """A loan without `days_late` gets the start of its band, and in `band_end` the day before the next one's."""
    bands = {key(status): days for status, days in starts.items()}
    ends = {
        start: min((days for days in bands.values() if days > start), default=NO_END) - 1 for start in bands.values()
    }
    start = cells.converted(statuses, "days_late", lambda text: bands.get(key(text)), pl.Int32).values
    end = start.replace_strict(ends, default=None, return_dtype=pl.Int32)
    return loans.with_columns(
        pl.col("days_late").fill_null(start), band_end=pl.when(pl.col("days_late").is_null()).then(end)
    )


def within_bands(loans: pl.DataFrame, paying_date: date | None) -> pl.DataFrame:
    """Place each loan in its band by how long before the current loans it last paid."""
    if "band_end" not in loans.columns:
        return loans
    now = pl.lit(month_of(paying_date)) if paying_date else month("snapshot_date")
    missed = now - LAST_PAID_MONTH
    placed = (30 * (missed - 1) + 1).clip("days_late", "band_end").cast(pl.Int32)
    is_undated = pl.col("last_payment_date").is_null() & (pl.col("paid").fill_null(0) > 0)
    return loans.with_columns(
        days_late=pl.coalesce(pl.when(pl.col("band_end").is_not_null(), ~is_undated).then(placed), "days_late")
    )
