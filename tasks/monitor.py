"""Compare the listings with the history, and the champion with the months that it never saw."""

import logging

from lendfolio.files import read_parquet, write_json
from lendfolio.loans import restrict
from lendfolio.monitoring import drift, performance
from lendfolio.monitoring.findings import Findings
from lendfolio.reports.sentences import verdicts
from lendfolio.valuation.bundle import Bundle
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import whole_book
from lendfolio.workspace.models import exported_bundle

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    bundle, settings = Bundle.load(exported_bundle(workspace)), workspace.params.monitoring
    # Loans issued after `issued_until` are what the champion is used on, so they are watched too.
    book = restrict(whole_book(workspace), workspace.params.history.model_copy(update={"issued_until": None}))
    findings: Findings = {
        "drift": drift(bundle.reference, read_parquet(workspace.data / "scores" / "scores.parquet"), settings),
        "performance": performance(bundle, book, settings),
    }
    write_json(findings, workspace.data / "monitor.json")
    for verdict in verdicts(findings):
        log.info(verdict)
