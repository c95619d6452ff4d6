"""Gather every figure of the run, and render the page."""

import polars as pl

from lendfolio.files import read_json, read_parquet, write_csv, write_json, write_text
from lendfolio.reports import facts_of_listings, facts_of_orders, render
from lendfolio.storage import read_card
from tasks.workspace import Workspace
from tasks.workspace.models import exported_bundle

FORMAT = 1
INPUTS = ("book", "listings", "bids")
SHOWN_REFUSALS = 50


def run(workspace: Workspace) -> None:
    data, bundle, folder = workspace.data, exported_bundle(workspace), workspace.data / "report"
    record = bundle.with_name("record.json")
    refused = pl.concat(read_parquet(data / name / "quarantine.parquet") for name in INPUTS)
    facts = {
        "format": FORMAT,
        "portfolio": read_json(data / "portfolio" / "facts.json"),
        **facts_of_orders(read_parquet(data / "portfolio" / "orders.parquet")),
        "listings": facts_of_listings(read_parquet(data / "portfolio" / "basis" / "scores.parquet")),
        "model": read_card(bundle),
        "champion": read_json(record) if record.exists() else None,
        "monitor": read_json(data / "monitor.json"),
        "data": {name: read_json(data / name / "summary.json") for name in INPUTS},
        "quarantine": refused.head(SHOWN_REFUSALS).to_dicts(),
    }
    write_csv(refused, folder / "quarantine.csv")
    write_json(facts, folder / "summary.json")
    write_text(page(workspace, read_json(folder / "summary.json")), folder / "index.html")


def page(workspace: Workspace, facts: dict) -> str:
    return render(facts, [read_json(path) for path in sorted(workspace.studies.glob("*.json"))])
