"""Every figure of a run, as `reports/summary.json` has them and `lendfolio run --json` prints them."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

import polars as pl

from lendfolio.account import Holdings
from lendfolio.files import read_json
from lendfolio.formats import Content, Format
from lendfolio.loans.sampling import evenly_spaced
from lendfolio.portfolio import Outlook, PortfolioSummary
from lendfolio.portfolio.orders import order_columns
from lendfolio.risk.flags import SEPARATOR, FlagKind
from lendfolio.valuation.card import Card

if TYPE_CHECKING:
    from lendfolio.monitoring.findings import Findings
    from lendfolio.reading import Summary
    from lendfolio.registry.decisions import ChampionRecord

SHOWN_ORDERS = 1000
SHOWN_REFUSALS = 50
SHOWN_FLAGS = 8
PLOTTED_LISTINGS = 1500

Row = dict[str, Any]  # of a table, by column


class PortfolioFacts(TypedDict):
    settings: dict[str, Any]
    summary: PortfolioSummary | None
    reason: str | None  # why there is none
    list_id: str | None
    outlook: Outlook
    frontier: list[Row]
    holdings: Holdings | None


class FlagCount(TypedDict):
    listings: int
    example: str
    outside_history: bool


class ListingFacts(TypedDict):
    count: int
    date: date | str | None
    outside: int
    flags: list[FlagCount]
    points: dict[str, list[float]]


class Checked(TypedDict):
    """The figures that the monitor renews without a run."""

    monitor: "Findings"
    data: "dict[str, Summary]"  # of the book, the listings and the bids
    quarantine: list[Row]  # the first rows


class Recheck(TypedDict):
    """The monitor has renewed its figures since the orders were chosen."""

    book_of_orders: str | None  # its date
    version: int  # of the model that was checked


class Facts(Checked):
    format: int
    portfolio: PortfolioFacts
    orders: list[Row]  # the largest
    allocation: list[Row]
    listings: ListingFacts
    model: Card
    champion: "ChampionRecord | None"  # None in an experiment without one
    rechecked: NotRequired[Recheck]


def _from_format_1(facts: Content) -> Content:
    for flag in facts["listings"]["flags"]:
        flag["example"] = flag.pop("kind")
        flag["outside_history"] = flag["example"].startswith("outside the history")
    facts["model"]["correction"] = None
    facts["model"]["effects"] = [effect | {"measure": "hazard"} for effect in facts["model"]["effects"]]
    portfolio = facts["portfolio"]
    portfolio["settings"]["risk_model"] = "independent"
    portfolio["outlook"]["counts_model_error"] = False
    if summary := portfolio["summary"]:
        parts = {"luck": summary["risk"], "economy": 0.0, "model": 0.0} if summary["orders"] else None
        summary |= {"risk_model": "independent", "risk_parts": parts}
    for order in facts["orders"]:
        order["irr"] = None
    return facts | {"format": 2}


FIGURES = Format("run figures", [_from_format_1])


def read_facts(path: Path) -> Facts:
    stored = read_json(path)
    return cast(Facts, FIGURES.converted(stored, stored.get("format"), path))


def largest_orders(orders: pl.DataFrame) -> list[Row]:
    return order_columns(orders.head(SHOWN_ORDERS)).to_dicts()


def allocation(orders: pl.DataFrame) -> list[Row]:
    """The money in each grade and term."""
    groups = orders.group_by(pl.col("grade").fill_null("none"), "term_months").agg(pl.sum("amount"))
    return groups.sort("grade", "term_months").to_dicts()


def listing_facts(scores: pl.DataFrame) -> ListingFacts:
    flagged = scores.filter(pl.col("flags") != "").select(pl.col("flag_codes", "flags").str.split(SEPARATOR))
    by_code = flagged.explode("flag_codes", "flags").group_by("flag_codes").agg(pl.len(), pl.first("flags"))
    points = evenly_spaced(scores, PLOTTED_LISTINGS)
    return {
        "count": scores.height,
        "date": scores.select(pl.max("snapshot_date")).item(),
        "outside": int(scores["outside_history"].sum()),
        "flags": [
            {"listings": count, "example": example, "outside_history": FlagKind.of(code).is_outside_history}
            for code, count, example in by_code.sort("len", "flag_codes", descending=True).head(SHOWN_FLAGS).rows()
        ],
        "points": points.select("pd", "expected_return").to_dict(as_series=False),
    }
