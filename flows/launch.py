"""Starting a flow once, from the command line or from Python. Prefect is imported only if there is work for it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from flows.results import Monitoring, Retraining
from flows.server import prefect_api
from lendfolio.errors import ModelError
from lendfolio.reports.facts import Facts, read_facts
from lendfolio.workspace import Workspace, graph
from lendfolio.workspace.opening import open_workspace
from lendfolio.workspace.processes import warm_up
from lendfolio.workspace.promotion import is_decided
from lendfolio.workspace.request import request_for
from lendfolio.workspace.stages import declared_stages, run_stage

log = logging.getLogger(__name__)


def run(folder: Path | str | None = None, **options: Any) -> Facts:
    """Run what is out of date, and return the figures. `options` replace portfolio settings for this run alone."""
    workspace = open_workspace(folder)
    with graph.entered(workspace):
        workspace.request = request_for(workspace, options)
        if stale := _work_to_do(workspace):
            with _flows(workspace, stale) as flows:
                flows.run(options)
        else:
            run_stage("publish", workspace)
            log.info("Everything is up to date.")
    return read_facts(workspace.published_facts)


def retrain(folder: Path | str | None = None) -> Retraining:
    workspace = open_workspace(folder)
    with graph.entered(workspace), _flows(workspace, _work_to_do(workspace)) as flows:
        decision: Retraining = flows.retrain()
    return decision


def monitor(folder: Path | str | None = None, may_retrain: bool = True) -> Monitoring:
    """Unless `lendfolio serve` is there to hear the event, a retrain that is due runs here."""
    workspace = open_workspace(folder)
    with graph.entered(workspace), _flows(workspace, graph.stale_stages(workspace)) as flows:
        findings: Monitoring = flows.monitor(may_retrain)
        if findings["retrain"] and not workspace.is_served:
            findings["decision"] = flows.retrain()
    return findings


@contextmanager
def _flows(workspace: Workspace, stale: set[str]) -> Iterator[ModuleType]:
    warm_up(stale)
    with prefect_api(workspace):
        from flows import pipeline

        yield pipeline


def _work_to_do(workspace: Workspace) -> set[str]:
    """The stages that always run are quick when nothing has changed, so they are tried here, without Prefect."""
    if not (workspace.root / "dvc.lock").exists():
        return set(declared_stages(workspace))
    run_stage("stamp", workspace)
    is_settled = False
    with suppress(ModelError):  # the flow mends what is missing or damaged, or says why it cannot
        run_stage("champion", workspace)
        # A run that died after its last stage must still be closed in Prefect.
        is_settled = is_decided(workspace) and not any(workspace.runs.glob("*-*"))
    return graph.stale_stages(workspace) | (set() if is_settled else {"promote"})
