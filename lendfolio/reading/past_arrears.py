"""What became of the loans that were late on earlier tapes, as evidence for those that are late now."""

import polars as pl

from lendfolio.loans import observe
from lendfolio.loans.timeline import LAST_PAID_MONTH, PRECEDENTS, REPAID, month

SETTLED_AFTER = 6  # months: on a later tape, only the loans that recovered could have shown their outcome
LONGEST = 5  # months behind, from which all count as one
NEEDED = ("loan_id", "status", "issue_date", "snapshot_date", "last_payment_date", "recoveries", "days_late")
LATE = pl.col("status") == "late"


def with_precedents(merged: pl.DataFrame, every_tape: pl.DataFrame) -> pl.DataFrame:
    """The merged loans, with `PRECEDENTS` for each late one. Without an earlier tape old enough, they are unchanged."""
    now, earlier = merged.select(NEEDED), every_tape.select(NEEDED)
    earlier = earlier.filter(month("snapshot_date") <= month("snapshot_date").max() - SETTLED_AFTER)
    latest = now.filter(pl.col("snapshot_date") == pl.col("snapshot_date").max())
    tapes = [tape for tape in earlier.partition_by("snapshot_date") if tape.select(LATE.any()).item()]
    if not tapes or not latest.select(LATE.any()).item():
        return merged
    outcomes = latest.select("loan_id", is_repaid=REPAID, last_paid_now=LAST_PAID_MONTH)
    spells = pl.concat(_late_loans(tape.unique("loan_id")) for tape in tapes).join(outcomes, on="loan_id")
    paid_no_more = ~pl.col("is_repaid") & (pl.col("last_paid_now") <= pl.col("last_paid"))
    counts = spells.group_by("months_behind").agg(**dict(zip(PRECEDENTS, (pl.len(), paid_no_more.sum()), strict=True)))
    by_loan = _late_loans(latest).join(counts, on="months_behind").select("loan_id", *PRECEDENTS)
    return merged.join(by_loan, on="loan_id", how="left", maintain_order="left")


def _late_loans(tape: pl.DataFrame) -> pl.DataFrame:
    late = observe(tape).filter(LATE)
    return late.select("loan_id", pl.col("months_behind").clip(upper_bound=LONGEST), last_paid=LAST_PAID_MONTH)
