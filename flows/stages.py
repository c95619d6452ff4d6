"""The stages of `dvc.yaml` as Prefect tasks."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

import httpx
from prefect import get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture

from flows.artifacts import ARTIFACTS
from lendfolio.workspace import Workspace, graph
from lendfolio.workspace.processes import StageProcess

log = logging.getLogger(__name__)

PATIENCE = 5  # seconds between reminders that a stage is still running
# A stage that leaves a core idle, the later stage that will then have work too, and the slow library of that one.
FORETELLS = {"features": ("monitor", "evidently"), "evaluate": ("promote", "mlflow.store.tracking.sqlalchemy_store")}


def run_stages(workspace: Workspace, target: str | None = None, without: Collection[str] = ()) -> None:
    """Each stage starts when those that it depends on have finished. The first failure is raised."""
    futures: dict[str, PrefectFuture[None]] = {}
    early: dict[str, StageProcess] = {}
    for name, upstream in graph.plan(workspace, target).items():
        if name not in without:
            # The stamp comes before everything, even where the stages between are left out.
            waited = [futures[stage] for stage in dict.fromkeys([*upstream, "stamp"]) if stage in futures]
            named: Any = _stage.with_options(name=name, task_run_name=name)
            futures[name] = named.submit(workspace, name, partial(_process, workspace, early), wait_for=waited)
    try:
        for future in futures.values():
            future.wait()
    finally:
        for process in early.values():
            process.close()
    for future in futures.values():
        if future.state.is_failed() or future.state.is_crashed():
            future.result()


def _process(workspace: Workspace, early: dict[str, StageProcess], name: str) -> StageProcess:
    if name in FORETELLS:
        later, library = FORETELLS[name]
        early[later] = StageProcess(later, workspace, library)
    return early.pop(name, None) or StageProcess(name, workspace)


@task(cache_policy=NO_CACHE, persist_result=False)
def _stage(workspace: Workspace, name: str, process_for: Callable[[str], StageProcess]) -> None:
    in_prefect, ran = get_run_logger(), threading.Event()

    def say(message: str) -> None:
        log.info("%-10s %s", name, message)
        in_prefect.info("%s", message)

    def count_seconds(start: float) -> None:
        while not ran.wait(PATIENCE):
            log.info("%-10s still running after %.0f s", name, time.perf_counter() - start)

    def execute() -> None:
        say("running")
        threading.Thread(target=count_seconds, args=[time.perf_counter()], daemon=True).start()
        try:
            process_for(name).run(say)
        finally:
            ran.set()

    was_stale = graph.reproduce(workspace, name, execute)
    if name == "stamp":
        graph.track_raw_files(workspace)
    if not ran.is_set():
        say("brought up to date by DVC" if was_stale else "up to date")
    if name in ARTIFACTS:
        key, markdown = ARTIFACTS[name]
        with suppress(httpx.HTTPError):  # a server that has stopped is no reason to leave the work half done
            create_markdown_artifact(markdown(workspace), key=f"lendfolio-{key}", description=key.capitalize())
