"""Compare the listings with the history, and the champion with the months that it never saw."""

import logging

from lendfolio.bundle import Bundle
from lendfolio.files import read_parquet, write_json
from lendfolio.loans import restrict
from lendfolio.monitoring import drift, performance
from tasks.workspace import Workspace
from tasks.workspace.book import whole_book
from tasks.workspace.models import exported_bundle

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    bundle, settings = Bundle.load(exported_bundle(workspace)), workspace.params.monitoring
    # Loans issued after `issued_until` are what the champion is used on, so they are watched too.
    book = restrict(whole_book(workspace), workspace.params.history.model_copy(update={"issued_until": None}))
    findings = {
        "drift": drift(bundle.reference, read_parquet(workspace.data / "scores" / "scores.parquet"), settings),
        "performance": performance(bundle, book, settings),
    }
    write_json(findings, workspace.data / "monitor.json")
    for name, finding in findings.items():
        log.info(f"{name.capitalize()}: {finding['verdict']}. {finding['reason']}")
