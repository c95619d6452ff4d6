"""Runs that end badly: telling people, and closing those that died.

A flow run whose process dies may stay "Running" for good. So each holds a lock, by which the next one can tell.
"""

from contextlib import suppress
from typing import Any
from uuid import UUID

from filelock import BaseFileLock, FileLock, Timeout
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, State

from flows.alerts import alert
from lendfolio.workspace import Workspace
from lendfolio.workspace.crew import CANCELLED
from lendfolio.workspace.opening import find_workspace

_held: dict[UUID, BaseFileLock] = {}


def close_dead_runs(workspace: Workspace) -> None:
    for lock in workspace.runs.glob("*-*"):
        with suppress(Timeout), FileLock(lock, timeout=0):
            with get_client(sync_client=True) as client, suppress(ObjectNotFound):
                run = client.read_flow_run(UUID(lock.name))
                state: Any = run.state
                ending = _ending_after(state)
                _close_tasks(run, ending)
                if not state.is_final():
                    client.set_flow_run_state(run.id, ending, force=True)
                    if ending.is_crashed():
                        report_crash(None, run, ending)
            lock.unlink(missing_ok=True)


def _ending_after(state: State) -> State:
    if state.is_cancelling() or state.is_cancelled():
        return Cancelled(message=CANCELLED)
    return Crashed(message="Its process ended, or lost the server, before it could report.")


def _close_tasks(run: FlowRun, ending: State) -> None:
    with get_client(sync_client=True) as client:
        for task in client.read_task_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[run.id]))):
            if not (task.state and task.state.is_final()):  # a server killed while it recorded one has left it none
                client.set_task_run_state(task.id, ending.fresh_copy(), force=True)


def claim(flow: Any, flow_run: FlowRun, state: State) -> None:
    workspace = find_workspace()
    close_dead_runs(workspace)
    _held[flow_run.id] = FileLock(workspace.runs / str(flow_run.id), thread_local=False)
    _held[flow_run.id].acquire()


def release(flow: Any, flow_run: FlowRun, state: State) -> None:
    """For a served run that was killed or cancelled, it is `serve` that calls this."""
    if lock := _held.pop(flow_run.id, None):
        lock.release()
    elif state.is_crashed() or state.is_cancelling():
        _close_tasks(flow_run, _ending_after(state))
    (find_workspace().runs / str(flow_run.id)).unlink(missing_ok=True)


def report_failure(flow: Any, flow_run: FlowRun, state: State) -> None:
    alert(flow_run, "A run failed", state.message or "See its log.")


def report_crash(flow: Any, flow_run: FlowRun, state: State) -> None:
    """Whoever stops a command knows of it."""
    if flow_run.deployment_id:
        alert(flow_run, "A run crashed", f"{state.message} What was published is whole, and the next run recovers.")


ENDINGS = ("on_completion", "on_failure", "on_cancellation", "on_crashed")
HOOKS: dict[str, Any] = {"on_running": [claim]} | {ending: [release] for ending in ENDINGS}
# A flow that runs within a stage leaves the alerts to the flow that started the stage.
ALERTING_HOOKS: dict[str, Any] = HOOKS | {
    "on_failure": [report_failure, release],
    "on_crashed": [release, report_crash],
}
