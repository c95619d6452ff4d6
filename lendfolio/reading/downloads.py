"""Which of several downloads of listings is on offer."""

from collections.abc import Sequence
from datetime import date, timedelta

import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading.snapshot import BUSY_MONTH, MOST_SLIPS
from lendfolio.reading.summary import FileRead

LONGEST_PAUSE = timedelta(days=14)  # between the listings of one download


def on_offer(listings: pl.DataFrame, files: Sequence[FileRead]) -> pl.DataFrame:
    """Those of the newest download. Of two on one day, the later has less left of each listing."""
    downloads = {file["file"]: file["snapshot_date"] for file in files if file["kind"] == "listings"}
    if listings["snapshot_date"].has_nulls() and len(downloads) > 1:
        name = listings.filter(pl.col("snapshot_date").is_null())["source_file"][0]
        raise InputError(f"{name} has no dates, so the newest listings cannot be told. Keep only the newest file.")
    taken_on = {name: date.fromisoformat(day) for name, day in downloads.items() if day}
    for name in sorted(taken_on, key=taken_on.__getitem__, reverse=True):
        if not _is_newest_by_a_slip(name, taken_on[name], listings):
            listings = listings.filter(pl.col("snapshot_date") >= taken_on[name])
            break
        listings = listings.filter(pl.col("source_file") != name)
    return listings.sort("available", "snapshot_date", maintain_order=True).unique("loan_id", keep="first")


def _is_newest_by_a_slip(name: str, taken_on: date, listings: pl.DataFrame) -> bool:
    """A download that does not state its date is dated by its latest listing, which may be mistyped."""
    own = listings.filter(source_file=name)
    if own.height < BUSY_MONTH or own["issue_date"].max() != taken_on:
        return False
    slips = (MOST_SLIPS * pl.len()).cast(pl.Int64).clip(lower_bound=1)
    but_for_slips = pl.col("issue_date").top_k(slips + 1).min()
    rest = own.select(but_for_slips).item()
    newer = listings.filter(but_for_slips.over("source_file") > rest)
    if newer.is_empty():
        return False
    shared = own.join(newer, on="loan_id")
    if funded_since := (shared["available_right"] - shared["available"]).sign().sum():
        return funded_since < 0
    if taken_on - rest > LONGEST_PAUSE:
        return True
    raise InputError(
        f"{name} has the latest listing, of {taken_on}, but the rest of it is older than {newer['source_file'][0]}, "
        "so the newest listings cannot be told. Keep only the newest file."
    )
