"""Holding out a book's later loans, to judge a fit to its earlier ones."""

import polars as pl

from lendfolio.loans.timeline import month
from lendfolio.risk import metrics

LATER_SHARE = 0.25  # of the defaults: in a live book the latest loans have shown few


def split_by_time(book: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Earlier and later loans, cut between two months. A book of a single month is cut by row."""
    book = book.filter(metrics.WINDOW > 0).sort("issue_date", maintain_order=True)
    share_so_far = pl.col("default_chance").cum_sum() / pl.col("default_chance").sum()
    for share in (share_so_far.min().over(month("issue_date")), share_so_far):
        earlier, later = book.filter(share < 1 - LATER_SHARE), book.filter(share >= 1 - LATER_SHARE)
        if later["default_chance"].sum() >= LATER_SHARE / 3 * float(book["default_chance"].sum()):
            break
    return earlier, later
