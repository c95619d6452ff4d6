"""The stages of `dvc.yaml` as Prefect tasks."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

import httpx
from prefect import get_client, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectConcurrentFuture
from prefect.runtime import flow_run
from prefect.states import State

from flows.artifacts import ARTIFACTS
from flows.outcomes import is_passing, without_traceback
from lendfolio.errors import CancelledError
from lendfolio.workspace import Workspace, graph
from lendfolio.workspace.crew import CANCELLED, Crew

log = logging.getLogger(__name__)

PATIENCE = 5  # seconds between reminders that a stage is still running
RETRY_DELAYS = [1.0, 5.0, 20.0]  # seconds


def run_stages(workspace: Workspace, target: str | None = None, without: Collection[str] = ()) -> None:
    """Each stage starts when those that it depends on have finished. The first failure is raised."""
    futures: dict[str, PrefectConcurrentFuture[None]] = {}
    with graph.planned(workspace, target) as plan:
        run = _Run(workspace, plan)
        try:
            for name, upstream in plan.upstream.items():
                if name not in without:
                    # The stamp comes before everything, even where the stages between are left out.
                    waited = [stage for stage in upstream if stage in futures and stage != "stamp"] or ["stamp"]
                    named: Any = _stage.with_options(name=name, task_run_name=name)
                    futures[name] = named.submit(run, name, wait_for=[futures[it] for it in waited if it in futures])
            # Polars handles Ctrl-C in a way that would not end one long wait.
            while wait([future.wrapped_future for future in futures.values()], timeout=0.2).not_done:
                pass
        finally:
            run.crew.stop()  # Prefect cancels a run, as Ctrl-C does, by interrupting this thread alone
    for future in futures.values():
        future.wait()
        if future.state.is_final() and not future.state.is_completed():
            future.result()


class _Run:
    """What the stages of one flow run share."""

    def __init__(self, workspace: Workspace, plan: graph.Plan) -> None:
        self.workspace, self.plan, self.crew = workspace, plan, Crew(workspace)
        self._finished: set[str] = set()
        self._turn = threading.Lock()
        self._has_server = True

    def heed_cancellation(self) -> None:
        """Nobody signals a run that a command started, and a served one may be signalled too late."""
        if self._has_server:
            with self._despite_a_lost_server(), get_client(sync_client=True) as client:
                state: Any = client.read_flow_run(flow_run.id).state
                if state.is_cancelling() or state.is_cancelled():
                    raise CancelledError(CANCELLED)

    def show_results(self, stage: str) -> None:
        with self._turn:
            self._finished.add(stage)
            due = [it for it in ARTIFACTS if stage in it.stages and self._finished.issuperset(it.stages)]
        for artifact in due if self._has_server else ():
            title = f"{artifact.key.capitalize()}, {self.workspace.name}"
            with self._despite_a_lost_server():
                create_markdown_artifact(artifact.markdown(self.workspace), f"lendfolio-{artifact.key}", title)

    @contextmanager
    def _despite_a_lost_server(self) -> Iterator[None]:
        """That is no reason to leave the work half done, nor to wait for the server at every stage."""
        try:
            yield
        except httpx.HTTPError as error:
            self._has_server = not isinstance(error, httpx.TransportError)


def _may_pass(task: Any, task_run: Any, state: State) -> bool:
    if may_pass := is_passing(state):
        log.info("%-10s will be tried again after this: %s", task.name, state.message)
    return may_pass


@task(
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=RETRY_DELAYS,
    retry_condition_fn=_may_pass,
)
@without_traceback
def _stage(run: _Run, name: str) -> None:
    in_prefect, ran = get_run_logger(), threading.Event()

    def say(message: str) -> None:
        log.info("%-10s %s", name, message)
        in_prefect.info("%s", message)

    def count_seconds(start: float) -> None:
        while not ran.wait(PATIENCE):
            log.info("%-10s still running after %.0f s", name, time.perf_counter() - start)

    def execute() -> None:
        run.heed_cancellation()
        say("running")
        threading.Thread(target=count_seconds, args=[time.perf_counter()], daemon=True).start()
        try:
            run.crew.run(name, say)
        finally:
            ran.set()

    with run.crew.shift(name):
        was_stale = run.plan.reproduce(name, execute)
        if name == "stamp":
            graph.track_raw_files(run.workspace)
        if not ran.is_set():
            say("brought up to date by DVC" if was_stale else "up to date")
    run.show_results(name)
