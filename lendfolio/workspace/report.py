"""The workspace's pages."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from lendfolio.files import read_json, read_parquet, write_csv, write_json, write_text
from lendfolio.reports.facts import SHOWN_REFUSALS, Checked, read_facts
from lendfolio.reports.page import render, render_validation
from lendfolio.studies.study import Study
from lendfolio.workspace import Workspace
from lendfolio.workspace.models import exported_record
from lendfolio.workspace.snapshots import drift_history, publish_drift

if TYPE_CHECKING:
    from lendfolio.reading import Summary

INPUTS = ("book", "listings", "bids")


def write_page(workspace: Workspace, facts_file: Path) -> None:
    """Beside the figures that it shows, with the studies that have been run and the drift that has been seen."""
    studies = [Study.from_dict(read_json(path)) for path in sorted(workspace.studies.glob("*.json"))]
    write_text(render(read_facts(facts_file), studies, drift_history(workspace)), facts_file.with_name("index.html"))


def write_checks(workspace: Workspace, folder: Path) -> Checked:
    """Write the quarantine and the validation page, and return what the report says of the data and the monitor."""
    summaries: dict[str, Summary] = {name: read_json(workspace.data / name / "summary.json") for name in INPUTS}
    refused = pl.concat(read_parquet(workspace.data / name / "quarantine.parquet") for name in INPUTS)
    by_suite = {"loans" if name == "book" else name: summary for name, summary in summaries.items()}
    write_csv(refused, folder / "quarantine.csv")
    write_text(render_validation(by_suite, refused), folder / "validation.html")
    return {
        "monitor": read_json(workspace.data / "monitor.json"),
        "data": summaries,
        "quarantine": refused.head(SHOWN_REFUSALS).to_dicts(),
    }


def publish_findings(workspace: Workspace) -> None:
    """After the monitor alone: bring the published pages up to date with its findings, and leave the orders be."""
    publish_drift(workspace)
    checked = write_checks(workspace, workspace.reports)
    if not workspace.published_facts.exists():
        return
    facts = read_facts(workspace.published_facts)
    if any(facts.get(name) != part for name, part in checked.items()):
        earlier = facts.get("rechecked")
        facts["rechecked"] = {
            "book_of_orders": earlier["book_of_orders"] if earlier else facts["data"]["book"]["snapshot_date"],
            "version": read_json(exported_record(workspace))["version"],
        }
        write_json({**facts, **checked}, workspace.published_facts)
    write_page(workspace, workspace.published_facts)
