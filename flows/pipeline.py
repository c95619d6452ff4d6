"""The flows. Each works in the workspace that holds the current folder."""

import atexit
import gc
import logging
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from prefect import flow, get_run_logger
from prefect.client.schemas.objects import FlowRun
from prefect.context import get_run_context
from prefect.states import State

from flows.alerts import addressing_of, alert
from flows.events import announce_decay
from flows.outcomes import after_monitoring, after_publishing, is_news, without_traceback
from flows.recovery import ALERTING_HOOKS
from flows.results import Monitoring, Retraining
from flows.stages import run_stages
from flows.workers import with_workers
from lendfolio.files import read_json
from lendfolio.process import collect_rarely
from lendfolio.progress import show_progress
from lendfolio.reports.facts import Facts, read_facts
from lendfolio.workspace import Workspace, cool_down, graph
from lendfolio.workspace.models import current_champion
from lendfolio.workspace.opening import open_workspace
from lendfolio.workspace.processes import warm_up
from lendfolio.workspace.promotion import GateDecision, last_decision
from lendfolio.workspace.report import publish_findings
from lendfolio.workspace.request import request_for
from lendfolio.workspace.stages import declared_stages
from lendfolio.workspace.withholding import is_in_doubt

log = logging.getLogger(__name__)

QUEUE_LIMIT = 3600  # seconds that a served run waits for the workspace


@flow(name="lendfolio-run", persist_result=False, **ALERTING_HOOKS)
@without_traceback
def run(options: dict[str, Any] | None = None) -> State:
    """Everything that is out of date. `options` replace portfolio settings, for this run alone."""
    with _working(options) as workspace:
        return after_publishing(workspace, _publish(workspace))


@flow(name="lendfolio-orders", persist_result=False, **ALERTING_HOOKS)
@without_traceback
def orders(budget: float | None = None, target_return: str | float | None = None) -> State:
    """Score the newest listings with the champion, and publish orders.

    Args:
        budget: For this run alone, in place of the one in params.yaml.
        target_return: For this run alone, such as 6% or 0.06.
    """
    with _working({"budget": budget, "target_return": target_return}) as workspace:
        return after_publishing(workspace, _publish(workspace, _training_unless_needed(workspace)))


@flow(name="lendfolio-retrain", persist_result=False, **ALERTING_HOOKS)
@without_traceback
def retrain() -> State:
    """Train a challenger on the newest book, put it through the gate, and publish orders from the champion."""
    with _working() as workspace:
        before = last_decision(workspace)
        facts = _publish(workspace)
        cool_down.note_retrain(workspace)
        decision: GateDecision = read_json(workspace.decision)
        outcome = f"Version {decision['version']} is {decision['action']}"
        if decision == before:
            outcome, decision["action"] = "The champion stays", "unchanged"
            decision["why"] = "No loan or setting has changed since the last model was trained."
        alert(_this_run(), outcome, decision["why"])
        return after_publishing(workspace, facts, Retraining(**decision, outcome=outcome))


@flow(name="lendfolio-monitor", persist_result=False, **ALERTING_HOOKS)
@without_traceback
def monitor(ask_for_retrain: bool = True) -> State:
    """Check the champion against the newest book and listings, and ask for a retrain if it has decayed."""
    with _working() as workspace:
        run_stages(workspace, "monitor", _training_unless_needed(workspace))
        publish_findings(workspace)
        findings = read_json(workspace.data / "monitor.json")
        drift, performance = findings["drift"], findings["performance"]
        drifted, degraded = drift["verdict"] == "drifted", performance["verdict"] == "degraded"
        if drifted:
            alert(_this_run(), "The listings have drifted", drift["reason"])
        if degraded:
            effect = " Unattended orders are withheld until it is replaced or kept." if is_in_doubt(workspace) else ""
            alert(_this_run(), "The champion has degraded", performance["reason"] + effect)
        is_due = degraded or (drifted and workspace.params.monitoring.retrain_on_drift)
        is_asked = is_due and ask_for_retrain and _ask_for_retrain(workspace, findings)
        return after_monitoring(Monitoring(drift=drift, performance=performance, retrain=is_asked))


@contextmanager
def _working(options: dict[str, Any] | None = None) -> Iterator[Workspace]:
    this_run = _this_run()
    is_served = this_run.deployment_id is not None
    is_unattended = this_run.auto_scheduled or getattr(this_run.created_by, "type", "") == "AUTOMATION"
    if is_served:
        _take_over_the_process()
    workspace = with_workers(open_workspace())
    addressing_of(workspace)  # remembered while the settings are sound
    workspace.request = request_for(workspace, options or {}, is_unattended)
    with graph.entered(workspace, QUEUE_LIMIT if is_served else 0):
        if is_served:
            warm_up(graph.stale_stages(workspace))
        yield workspace


def _take_over_the_process() -> None:
    """Prefect starts one for each served run, so it is that run's alone."""
    collect_rarely()
    atexit.register(gc.freeze)  # or Python would collect the libraries' objects on its way out
    show_progress(level=logging.DEBUG)
    logging.getLogger("prefect.flow_runs").addFilter(is_news)
    sys.path[:] = [entry for entry in sys.path if entry != "."]  # or a user's tasks.py would hide ours
    sys.modules["__main__"] = ModuleType("__main__")  # or each stage's process would import Prefect's engine again


def _this_run() -> FlowRun:
    context: Any = get_run_context()
    this_run: FlowRun = context.flow_run
    return this_run


def _publish(workspace: Workspace, without: Collection[str] = ()) -> Facts:
    run_stages(workspace, without=without)
    facts = read_facts(workspace.published_facts)
    if reason := facts["portfolio"]["reason"]:
        alert(_this_run(), "No orders", reason)
    return facts


def _training_unless_needed(workspace: Workspace) -> Collection[str]:
    """The stages to leave out."""
    has_trained = all((workspace.models / name).exists() for name in ("decision.json", "champion"))
    if not has_trained or not current_champion(workspace):
        return ()
    return [name for name, stage in declared_stages(workspace).items() if stage.trains]


def _ask_for_retrain(workspace: Workspace, findings: Any) -> bool:
    if cool_down.is_cooling_down(workspace):
        days = workspace.params.operations.cool_down_days
        for logger in (log, get_run_logger()):
            logger.info("A retrain finished within the last %g days, so none is started now.", days)
        return False
    cool_down.note_request(workspace)
    announce_decay(workspace, findings)
    return True
