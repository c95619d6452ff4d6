"""The graph of `dvc.yaml`, one stage at a time. DVC needs the workspace to be the current folder."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dvc.stage.run
import psutil
from dvc.exceptions import DvcException
from dvc.lock import LockError
from dvc.repo import Repo
from dvc.repo.reproduce import plan_repro
from dvc.utils.strictyaml import YAMLSyntaxError, YAMLValidationError

from lendfolio.errors import BusyError, LendfolioError
from lendfolio.files import read_json
from tasks.workspace import Workspace
from tasks.workspace.params import quote_dates

# DVC lets stages run side by side, but gives up on its own lock after three seconds, so threads take turns at it.
_turn = threading.Lock()
_run_in_shell = dvc.stage.run.cmd_run


def _run_command(stage: Any, **options: Any) -> None:
    """Stands in for DVC's shell call, which would start each of our stages in a cold interpreter."""
    if not (execute := getattr(stage.repo, "lendfolio_execute", None)):
        return _run_in_shell(stage, **options)
    _turn.release()
    try:
        if stage.cmd == f"lendfolio stage {stage.name}":
            return execute()
        return _run_in_shell(stage, run_env={"PYTHONSAFEPATH": ""})  # a stage that the user added imports as usual
    finally:
        _turn.acquire()


dvc.stage.run.cmd_run = _run_command
logging.getLogger("dvc").setLevel(logging.CRITICAL)


def stale_stages(workspace: Workspace) -> set[str]:
    """Those whose own inputs, parameters or outputs have changed. Always running does not count."""
    with _repository(workspace) as repo:
        changes = repo.status()
    return {Path(name).name.rpartition(":")[2] for name, why in changes.items() if why != ["always changed"]}


def plan(workspace: Workspace, target: str | None = None) -> dict[str, list[str]]:
    """Every stage, or those that `target` needs, in an order that works, each with the stages that it waits for."""
    with _repository(workspace) as repo:
        graph = repo.index.graph
        stages = [stage for stage in graph if stage.cmd and stage.path == str(workspace.root / "dvc.yaml")]
        order = plan_repro(graph, [stage for stage in stages if target in (None, stage.name)])
        return {s.name: [up.name for up in graph.successors(s) if up in stages] for s in order if s in stages}


def reproduce(workspace: Workspace, name: str, execute: Callable[[], None]) -> None:
    """Let DVC decide whether the stage is out of date, restore it from its run cache, or have `execute` run it."""
    with _repository(workspace) as repo:
        repo.lendfolio_execute = execute
        repo.reproduce([name], single_item=True)


def track_raw_files(workspace: Workspace) -> None:
    with _repository(workspace) as repo:
        if workspace.raw_pointer.exists():
            repo.reproduce([os.path.relpath(workspace.raw_pointer)], single_item=True)
        else:
            repo.add(str(workspace.raw))


def prepare(workspace: Workspace) -> None:
    """DVC does not write its own files atomically. What a kill or a full disk cut short is derived again."""
    quote_dates(workspace.root / "params.yaml")
    claims = workspace.root / ".dvc" / "tmp" / "rwlock"
    with suppress(OSError, ValueError, psutil.Error):
        for claim in read_json(claims).get("write", {}).values():
            if psutil.Process(claim["pid"]).status() != psutil.STATUS_ZOMBIE and claim["pid"] != os.getpid():
                raise BusyError(f"`{claim['cmd']}` is working in this workspace. Try again when it has finished.")
    claims.unlink(missing_ok=True)
    for derived in (workspace.root / "dvc.lock", workspace.raw_pointer):
        with _repository(workspace) as repo:
            try:
                repo.index  # noqa: B018  (reads them)
                return
            except (YAMLSyntaxError, YAMLValidationError) as error:
                if Path(error.path).name == derived.name:
                    derived.unlink()


@contextmanager
def _repository(workspace: Workspace) -> Iterator[Any]:
    has_git = any((folder / ".git").exists() for folder in (workspace.root, *workspace.root.parents))
    try:
        with _turn, Repo(str(workspace.root), config=None if has_git else {"core": {"no_scm": True}}) as repo:
            yield repo
    except DvcException as error:
        causes: list[BaseException] = [error]
        while causes[-1].__cause__:
            causes.append(causes[-1].__cause__)
        if isinstance(causes[-1], LockError):
            raise BusyError("A DVC command is working in this workspace. Try again when it has finished.") from None
        if ours := next((cause for cause in causes if not isinstance(cause, DvcException)), None):
            raise ours from None
        raise LendfolioError(f"DVC stopped: {': '.join(map(str, causes))}. See `dvc status`.") from None
