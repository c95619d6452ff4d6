"""Gather every figure of the run, and render the pages."""

from lendfolio.files import read_json, read_parquet, write_json
from lendfolio.reports.facts import FIGURES, Facts, allocation, largest_orders, listing_facts
from lendfolio.valuation.bundle_format import read_card
from lendfolio.workspace import Workspace
from lendfolio.workspace.models import exported_bundle, exported_record
from lendfolio.workspace.report import write_checks, write_page


def run(workspace: Workspace) -> None:
    data, record, folder = workspace.data, exported_record(workspace), workspace.data / "report"
    orders = read_parquet(data / "portfolio" / "orders.parquet")
    facts: Facts = {
        "format": FIGURES.current,
        "portfolio": read_json(data / "portfolio" / "facts.json"),
        "orders": largest_orders(orders),
        "allocation": allocation(orders),
        "listings": listing_facts(read_parquet(data / "portfolio" / "basis" / "scores.parquet")),
        "model": read_card(exported_bundle(workspace)),
        "champion": read_json(record) if record.exists() else None,
        **write_checks(workspace, folder),
    }
    write_json(facts, folder / "summary.json")
    write_page(workspace, folder / "summary.json")
