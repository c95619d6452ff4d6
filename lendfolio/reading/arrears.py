"""Which loans are late and how far, where a status gives only a band such as 31 to 120 days, or nothing."""

from collections.abc import Mapping
from datetime import date, timedelta

import polars as pl

from lendfolio.loans.timeline import LAST_PAID_MONTH, month, month_of, payments_due
from lendfolio.reading.cells import Cells
from lendfolio.reading.endings import luck_of
from lendfolio.reading.sheet import key

NO_END = 36_500  # days, for the last band
GRACE_DAYS = 15
MONTH = timedelta(days=31)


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


def with_unmarked_arrears(loans: pl.DataFrame, late_before: date | None) -> pl.DataFrame:
    """Many lenders call a loan active until they write it off. Its days late, or else its last payment, tell."""
    never_paid = pl.when(pl.col("paid").fill_null(0) <= 0).then(pl.col("issue_date") + MONTH)
    has_stopped = pl.coalesce("last_payment_date", never_paid) < pl.lit(late_before, pl.Date)
    is_late = (pl.col("status") == "current") & pl.coalesce(pl.col("days_late") > GRACE_DAYS, has_stopped)
    if not loans.select(is_late.any()).item():
        return loans
    return loans.with_columns(status=pl.when(is_late).then(pl.lit("late")).otherwise("status"))


def within_bands(loans: pl.DataFrame, paying_date: date | None) -> pl.DataFrame:
    """Place each loan in its band by how long before the current loans it last paid."""
    if "band_end" not in loans.columns:
        return loans
    now = pl.lit(month_of(paying_date)) if paying_date else month("snapshot_date")
    missed = now - LAST_PAID_MONTH
    placed = (30 * (missed - 1) + 1).clip("days_late", "band_end").cast(pl.Int32)
    is_dated = pl.col("last_payment_date").is_not_null() | (pl.col("paid").fill_null(0) <= 0)
    is_placed = pl.col("band_end").is_not_null() & is_dated
    return loans.with_columns(
        days_late=pl.coalesce(pl.when(is_placed).then(placed), "days_late"),
        band_end=pl.when(~is_placed).then("band_end"),
    )


def spread_over_bands(loans: pl.DataFrame, months_to_charge_off: int) -> pl.DataFrame:
    """Draw a day for each loan still unplaced. All at their band's start, they would pass for one bad month."""
    if "band_end" not in loans.columns or loans["band_end"].is_null().all():
        return loans
    last_day = pl.min_horizontal("band_end", 30 * (months_to_charge_off - 1), 30 * payments_due())
    days = (last_day - pl.col("days_late") + 1).clip(lower_bound=0) * pl.lit(pl.Series(luck_of(loans)))
    drawn = pl.when(pl.col("band_end").is_not_null()).then(days.cast(pl.Int32)).otherwise(0)
    return loans.with_columns(pl.col("days_late") + drawn)
