"""A flow run whose process dies stays "Running" for good. So each run holds a lock, by which the next one can tell."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from filelock import BaseFileLock, FileLock, Timeout
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from lendfolio.workspace import Workspace
from lendfolio.workspace.opening import open_workspace

_held: dict[UUID, BaseFileLock] = {}


def close_dead_runs(workspace: Workspace) -> None:
    crashed: Any = Crashed(message="Its process ended, or lost the server, before it could report.")
    for claim in workspace.runs.glob("*-*"):
        with suppress(Timeout), FileLock(claim, timeout=0):
            run = UUID(claim.name)
            with get_client(sync_client=True) as client, suppress(ObjectNotFound):
                for task in client.read_task_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[run]))):
                    if task.state and not task.state.is_final():
                        client.set_task_run_state(task.id, crashed.fresh_copy(), force=True)
                if (state := client.read_flow_run(run).state) and not state.is_final():
                    client.set_flow_run_state(run, crashed.fresh_copy(), force=True)
            claim.unlink(missing_ok=True)


def _claim(flow: Any, flow_run: FlowRun, state: Any) -> None:
    workspace = open_workspace()
    close_dead_runs(workspace)
    _held[flow_run.id] = FileLock(workspace.runs / str(flow_run.id), thread_local=False)
    _held[flow_run.id].acquire()


def _release(flow: Any, flow_run: FlowRun, state: Any) -> None:
    if claim := _held.pop(flow_run.id, None):
        claim.release()
        Path(claim.lock_file).unlink(missing_ok=True)


# For every flow.
HOOKS: dict[str, Any] = {"on_running": [_claim], "on_completion": [_release], "on_failure": [_release]}
