"""Starting a flow once, from the command line or from Python. Prefect is imported only if there is work for it."""

import logging
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from flows import graph
from flows.processes import run_stage, warm_up
from flows.request import request_for
from flows.server import prefect_api
from lendfolio.errors import ModelError
from lendfolio.files import read_json
from tasks import STAGES
from tasks.promote import is_decided
from tasks.workspace import Workspace

log = logging.getLogger(__name__)


def run(folder: Path | str | None = None, **options: Any) -> dict[str, Any]:
    """Run what is out of date, and return the figures. `options` replace portfolio settings for this run alone."""
    with _entered(folder) as workspace:
        workspace.request = request_for(workspace, options)
        if stale := _work_to_do(workspace):
            with _flows(workspace, stale) as flows:
                flows.run(options)
        else:
            run_stage("publish", workspace)
            log.info("Everything is up to date.")
    return dict(read_json(workspace.reports / "summary.json"))


def retrain(folder: Path | str | None = None) -> dict[str, Any]:
    """Return the gate's decision."""
    with _entered(folder) as workspace, _flows(workspace, _work_to_do(workspace)) as flows:
        return dict(flows.retrain())


def monitor(folder: Path | str | None = None, may_retrain: bool = True) -> dict[str, Any]:
    """Return the findings. Unless `lendfolio serve` is there to hear the event, a retrain that is due runs here."""
    with _entered(folder) as workspace, _flows(workspace, graph.stale_stages(workspace)) as flows:
        findings: dict[str, Any] = flows.monitor(may_retrain)
        if findings["retrain"] and not workspace.is_served:
            findings["decision"] = flows.retrain()
    return findings


def read_inputs(folder: Path | str | None = None) -> None:
    """Bring the validated loans and bids up to date, for a command that needs no more than those."""
    with _entered(folder) as workspace:
        for name in graph.plan(workspace, "bids"):
            graph.reproduce(workspace, name, partial(run_stage, name, workspace))


@contextmanager
def _entered(folder: Path | str | None) -> Iterator[Workspace]:
    workspace = Workspace.find(folder)
    with workspace.locked(), chdir(workspace.root):
        graph.prepare(workspace)
        yield workspace


@contextmanager
def _flows(workspace: Workspace, stale: set[str]) -> Iterator[ModuleType]:
    warm_up(stale)
    with prefect_api(workspace):
        from flows import pipeline

        yield pipeline


def _work_to_do(workspace: Workspace) -> set[str]:
    """The stages that always run are quick when nothing has changed, so they are tried here, without Prefect."""
    if not (workspace.root / "dvc.lock").exists():
        return set(STAGES)
    run_stage("stamp", workspace)
    is_settled = False
    with suppress(ModelError):  # the flow mends what is missing or damaged, or says why it cannot
        run_stage("champion", workspace)
        # A run that died after its last stage must still be closed in Prefect.
        is_settled = is_decided(workspace) and not any(workspace.runs.glob("*-*"))
    return graph.stale_stages(workspace) | (set() if is_settled else {"promote"})
