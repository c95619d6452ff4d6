"""Compare the listings with the history, and the champion with the months that it never saw."""

import logging
from datetime import date

from lendfolio.files import read_json, read_parquet, write_json
from lendfolio.loans.timeline import snapshot_date
from lendfolio.monitoring import drift_report, performance
from lendfolio.monitoring.findings import Findings
from lendfolio.reports.page import render_drift
from lendfolio.reports.sentences import verdicts
from lendfolio.valuation.bundle import Bundle
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import watched_book
from lendfolio.workspace.models import exported_bundle, exported_record
from lendfolio.workspace.promotion import predecessor
from lendfolio.workspace.snapshots import draft_drift

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    bundle, settings = Bundle.load(exported_bundle(workspace)), workspace.params.monitoring
    record = read_json(exported_record(workspace)) if exported_record(workspace).exists() else None
    scores = read_parquet(workspace.data / "scores" / "scores.parquet")
    drift, day = drift_report(bundle.reference, scores, settings), snapshot_date(scores)
    judged = performance(bundle, watched_book(workspace), settings)
    if record and not judged["loan_months"] and (replaced := predecessor(record)):
        judged["predecessor"] = replaced
    findings: Findings = {"drift": drift.findings, "performance": judged}

    page = render_drift(drift, day, bundle.card["simulated"])
    draft_drift(workspace, drift, page, day or date.today(), record and record["version"])
    write_json(findings, workspace.data / "monitor.json")
    for verdict in verdicts(findings):
        log.info(verdict)
