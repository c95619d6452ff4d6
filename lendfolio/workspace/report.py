"""The workspace's page."""

from pathlib import Path

from lendfolio.files import read_json, write_text
from lendfolio.reports.facts import read_facts
from lendfolio.reports.page import render
from lendfolio.studies.study import Study
from lendfolio.workspace import Workspace


def write_page(workspace: Workspace, facts_file: Path) -> None:
    """Beside the figures that it shows, with the studies that have been run."""
    studies = [Study.from_dict(read_json(path)) for path in sorted(workspace.studies.glob("*.json"))]
    write_text(render(read_facts(facts_file), studies), facts_file.with_name("index.html"))
