"""The flows. Each works in the workspace that holds the current folder."""

import logging
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import flow, get_run_logger
from prefect.context import FlowRunContext
from prefect.events import emit_event

from flows.alerts import alert
from flows.recovery import HOOKS
from flows.results import Monitoring, Retraining
from flows.stages import run_stages
from flows.workers import with_workers
from lendfolio.files import read_json
from lendfolio.process import collect_rarely
from lendfolio.progress import show_progress
from lendfolio.reports.facts import read_facts
from lendfolio.workspace import Workspace, graph
from lendfolio.workspace.models import current_champion
from lendfolio.workspace.opening import open_workspace
from lendfolio.workspace.processes import warm_up
from lendfolio.workspace.promotion import GateDecision, last_decision
from lendfolio.workspace.report import publish_findings
from lendfolio.workspace.request import request_for
from lendfolio.workspace.stages import declared_stages

log = logging.getLogger(__name__)

DEGRADED = "lendfolio.model.degraded"
QUEUE_LIMIT = 3600  # seconds that a served run waits for the workspace


@flow(name="lendfolio-run", **HOOKS)
def run(options: dict[str, Any] | None = None) -> None:
    """Everything that is out of date. `options` replace portfolio settings, for this run alone."""
    with _working(options) as workspace:
        _publish(workspace)


@flow(name="lendfolio-orders", **HOOKS)
def orders(budget: float | None = None, target_return: str | float | None = None) -> None:
    """Score the newest listings with the champion, and publish orders.

    Args:
        budget: For this run alone, in place of the one in params.yaml.
        target_return: For this run alone, such as 6% or 0.06.
    """
    with _working({"budget": budget, "target_return": target_return}) as workspace:
        _publish(workspace, _training_unless_needed(workspace))


@flow(name="lendfolio-retrain", **HOOKS)
def retrain() -> Retraining:
    """Train a challenger on the newest book, put it through the gate, and publish orders from the champion."""
    with _working() as workspace:
        before = last_decision(workspace)
        _publish(workspace)
        decision: GateDecision = read_json(workspace.decision)
        outcome = f"Version {decision['version']} is {decision['action']}"
        if decision == before:
            outcome, decision["action"] = "The champion stays", "unchanged"
            decision["why"] = "No loan or setting has changed since the last model was trained."
        alert(workspace, outcome, decision["why"])
        return Retraining(**decision, outcome=outcome)


@flow(name="lendfolio-monitor", **HOOKS)
def monitor(ask_for_retrain: bool = True) -> Monitoring:
    """Check the champion against the newest book and listings, and ask for a retrain if it has decayed."""
    with _working() as workspace:
        run_stages(workspace, "monitor", _training_unless_needed(workspace))
        publish_findings(workspace)
        findings = read_json(workspace.data / "monitor.json")
        drifted, degraded = findings["drift"]["verdict"] == "drifted", findings["performance"]["verdict"] == "degraded"
        if drifted:
            alert(workspace, "The listings have drifted", findings["drift"]["reason"])
        if degraded:
            alert(workspace, "The champion has degraded", findings["performance"]["reason"])
        is_due = degraded or (drifted and workspace.params.monitoring.retrain_on_drift)
        is_asked = is_due and ask_for_retrain and _ask_for_retrain(workspace)
        return Monitoring(drift=findings["drift"], performance=findings["performance"], retrain=is_asked)


def resource_of(workspace: Workspace) -> dict[str, Any]:
    return {"prefect.resource.id": f"lendfolio.workspace.{workspace.name}"}


@contextmanager
def _working(options: dict[str, Any] | None = None) -> Iterator[Workspace]:
    workspace, context = with_workers(open_workspace()), FlowRunContext.get()
    this_run = context and context.flow_run
    is_served = bool(this_run and this_run.deployment_id)
    is_unattended = this_run and (this_run.auto_scheduled or getattr(this_run.created_by, "type", "") == "AUTOMATION")
    if is_served:  # then the process is this run's alone
        collect_rarely()
        show_progress(level=logging.DEBUG)
    try:
        workspace.request = request_for(workspace, options or {}, bool(is_unattended))
        with graph.entered(workspace, QUEUE_LIMIT if is_served else 0):
            if is_served:
                sys.path[:] = [entry for entry in sys.path if entry != "."]  # or a user's tasks.py would hide ours
                warm_up(graph.stale_stages(workspace))
            yield workspace
    except Exception as error:
        alert(workspace, "A run failed", str(error))
        raise


def _publish(workspace: Workspace, without: Collection[str] = ()) -> None:
    run_stages(workspace, without=without)
    if reason := read_facts(workspace.published_facts)["portfolio"]["reason"]:
        alert(workspace, "No orders", reason)


def _training_unless_needed(workspace: Workspace) -> Collection[str]:
    """The stages to leave out."""
    has_trained = all((workspace.models / name).exists() for name in ("decision.json", "champion"))
    if not has_trained or not current_champion(workspace):
        return ()
    return [name for name, stage in declared_stages(workspace).items() if stage.trains]


def _ask_for_retrain(workspace: Workspace) -> bool:
    last, days = workspace.private / "last-retrain", workspace.params.operations.cool_down_days
    if last.exists() and time.time() - last.stat().st_mtime < days * 86_400:
        for logger in (log, get_run_logger()):
            logger.info("A retrain was started within the last %g days, so none is started now.", days)
        return False
    last.touch()
    emit_event(DEGRADED, resource_of(workspace))
    return True
