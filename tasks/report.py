"""Gather every figure of the run, and render the page."""

import polars as pl

from lendfolio.files import read_json, read_parquet, write_csv, write_json
from lendfolio.reports.facts import FIGURES, Facts, allocation, largest_orders, listing_facts
from lendfolio.valuation.bundle_format import read_card
from lendfolio.workspace import Workspace
from lendfolio.workspace.models import exported_bundle, exported_record
from lendfolio.workspace.report import write_page

INPUTS = ("book", "listings", "bids")
SHOWN_REFUSALS = 50


def run(workspace: Workspace) -> None:
    data, record, folder = workspace.data, exported_record(workspace), workspace.data / "report"
    orders = read_parquet(data / "portfolio" / "orders.parquet")
    refused = pl.concat(read_parquet(data / name / "quarantine.parquet") for name in INPUTS)
    facts: Facts = {
        "format": FIGURES.current,
        "portfolio": read_json(data / "portfolio" / "facts.json"),
        "orders": largest_orders(orders),
        "allocation": allocation(orders),
        "listings": listing_facts(read_parquet(data / "portfolio" / "basis" / "scores.parquet")),
        "model": read_card(exported_bundle(workspace)),
        "champion": read_json(record) if record.exists() else None,
        "monitor": read_json(data / "monitor.json"),
        "data": {name: read_json(data / name / "summary.json") for name in INPUTS},
        "quarantine": refused.head(SHOWN_REFUSALS).to_dicts(),
    }
    write_csv(refused, folder / "quarantine.csv")
    write_json(facts, folder / "summary.json")
    write_page(workspace, folder / "summary.json")
