"""What the report needs of tables that may be too large to put on a page."""

from typing import Any

import polars as pl

from lendfolio.portfolio.listings import OUTSIDE_HISTORY
from lendfolio.portfolio.orders import ORDER_COLUMNS

SHOWN_ORDERS = 1000
PLOTTED_LISTINGS = 1500


def facts_of_orders(orders: pl.DataFrame) -> dict[str, Any]:
    """From `Portfolio.detailed`: the largest orders, and the money in each grade and term."""
    groups = orders.group_by(pl.col("grade").fill_null("none"), "term_months").agg(pl.sum("amount"))
    return {
        "orders": orders.head(SHOWN_ORDERS).select(name for name in ORDER_COLUMNS if name in orders).to_dicts(),
        "allocation": groups.sort("grade", "term_months").to_dicts(),
    }


def facts_of_listings(scores: pl.DataFrame) -> dict[str, Any]:
    flags = scores.select(pl.col("flags").str.split("; ")).explode("flags").filter(pl.col("flags") != "")
    # "annual income is 900,000 (the history runs...)" and its kin are one kind of flag.
    kinds = flags.group_by(kind=pl.col("flags").str.replace(r" is [-\d].*? \(", " (")).len("listings")
    points = scores.gather_every(max(1, -(-scores.height // PLOTTED_LISTINGS)))
    return {
        "count": scores.height,
        "date": scores["snapshot_date"].max(),
        "outside": int(scores["flags"].str.contains(OUTSIDE_HISTORY).sum()),
        "flags": kinds.sort("listings", "kind", descending=True).head(8).to_dicts(),
        "points": points.select("pd", "expected_return").to_dict(as_series=False),
    }
