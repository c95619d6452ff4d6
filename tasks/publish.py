"""Record the order list in the ledger, and move the finished files into reports/ by rename."""

import logging
from pathlib import Path

from lendfolio.files import copy_file, is_copy, read_json, read_parquet
from lendfolio.workspace import Workspace
from lendfolio.workspace.snapshots import publish_drift

log = logging.getLogger(__name__)

# The orders go last: whatever places them finds their list and their report already there.
FINISHED = (
    "scores/scores.csv",
    "report/quarantine.csv",
    "report/validation.html",
    "report/summary.json",
    "report/index.html",
    "portfolio/orders.csv",
)


def run(workspace: Workspace) -> None:
    if workspace.is_experiment:
        log.info("This is an experiment, so nothing is published.")
        return
    publish_drift(workspace)
    targets = {workspace.data / name: workspace.reports / Path(name).name for name in FINISHED}
    changed = [source for source, target in targets.items() if not is_copy(source, target)]
    if changed:
        _record(workspace)
    for source in changed:
        copy_file(source, targets[source])


def _record(workspace: Workspace) -> None:
    from lendfolio.registry import Version
    from lendfolio.workspace.basis import record

    facts, folder = read_json(workspace.data / "report" / "summary.json"), workspace.data / "portfolio"
    orders = read_parquet(folder / "orders.parquet")
    if orders.height:
        model = Version(facts["champion"]["version"], facts["champion"]["bundle"])
        log.info(f"Recorded as order list {record(workspace, orders, folder / 'basis', model, facts['model'])}.")
