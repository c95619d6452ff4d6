"""The graph of `dvc.yaml`, one stage at a time. DVC needs the workspace to be the current folder."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from dvc.exceptions import DvcException
from dvc.lock import LockError
from dvc.repo import Repo, lock_repo
from dvc.repo.reproduce import plan_repro
from dvc.stage.cache import RunCacheNotFoundError
from dvc.utils.strictyaml import YAMLSyntaxError, YAMLValidationError

from lendfolio.errors import BusyError, LendfolioError
from lendfolio.files import read_json
from lendfolio.workspace.folder import Workspace
from lendfolio.workspace.params import quote_dates
from lendfolio.workspace.stages import command_of, run_stage

CLAIMS = ".dvc/tmp/rwlock"
# Stages run side by side, but DVC gives up on its own lock after three seconds, so threads take turns at it.
_turn = threading.Lock()


@contextmanager
def entered(workspace: Workspace, patience: float = 0) -> Iterator[None]:
    """Hold the workspace, as the current folder and with DVC's files in order. `patience` is in seconds."""
    deadline = time.monotonic() + patience
    while True:
        with workspace.locked(patience), chdir(workspace.root):
            if not (rival := _command_at_work(workspace)):
                _prepare(workspace)
                yield
                return
        if time.monotonic() >= deadline:
            raise BusyError(f"`{rival}` is working in this workspace. Try again when it has finished.")
        time.sleep(5)  # without the lock, which the stages of a `dvc repro` need


def read_inputs(workspace: Workspace) -> None:
    """Bring the validated loans and bids up to date, for a command that needs no more than those."""
    with entered(workspace), planned(workspace, "bids") as plan:
        for name in plan.upstream:
            plan.reproduce(name, partial(run_stage, name, workspace))


def stale_stages(workspace: Workspace) -> set[str]:
    """Those whose own inputs, parameters or outputs have changed. Always running does not count."""
    with _repository(workspace) as repo:
        changes = repo.status()
    return {Path(name).name.rpartition(":")[2] for name, why in changes.items() if why != ["always changed"]}


class Plan:
    """Every stage, or those that `target` needs. As under `dvc repro`, DVC's files are parsed once for them all."""

    def __init__(self, repo: Any, workspace: Workspace, target: str | None) -> None:
        graph = repo.index.graph
        stages = [stage for stage in graph if stage.cmd and stage.path == str(workspace.graph_file)]
        order = plan_repro(graph, [stage for stage in stages if target in (None, stage.name)])
        # In an order that works, each with the stages that it waits for.
        self.upstream = {s.name: [up.name for up in graph.successors(s) if up in stages] for s in order if s in stages}
        self._repo, self._untried = repo, {stage.name: stage for stage in stages}

    def reproduce(self, name: str, execute: Callable[[], None]) -> bool:
        """Bring a stage up to date, and say whether it was not.

        `dvc repro` would start each of our stages in a cold interpreter. So DVC is asked for the stage's `status`, and
        unless its run cache has the answer, `execute` does the work and DVC is told to `commit` it.
        """
        repo, target = self._repo, f"dvc.yaml:{name}"
        with _in_turn(), lock_repo(repo):
            # A try leaves the new inputs' hashes in the stage, beside the old outputs'. So a retry reads it afresh.
            stage = self._untried.pop(name, None) or repo.stage.get_target(target)
            if stage.cmd != command_of(name) or stage.frozen:
                return bool(repo.reproduce([target], single_item=True))
            if not stage.status():
                return False
            is_restored = self._clear_or_restore(stage)
        if not is_restored:
            execute()
        with _in_turn(), lock_repo(repo):
            stage.save()
            stage.commit()
            stage.dump(update_pipeline=False)
        return True

    def _clear_or_restore(self, stage: Any) -> bool:
        """Remove the outputs that do not persist, and say whether an earlier run on the same inputs gave them back."""
        stage.remove_outs()
        try:
            self._repo.stage_cache.restore(stage)
        except RunCacheNotFoundError:
            return False
        return True


@contextmanager
def planned(workspace: Workspace, target: str | None = None) -> Iterator[Plan]:
    with _in_turn():
        repo = _opened(workspace)
    with repo:
        with _in_turn():
            plan = Plan(repo, workspace, target)
        yield plan


def track_raw_files(workspace: Workspace) -> None:
    with _repository(workspace) as repo:
        if workspace.raw_pointer.exists():
            repo.reproduce([os.path.relpath(workspace.raw_pointer)], single_item=True)
        else:
            repo.add(str(workspace.raw))


def _command_at_work(workspace: Workspace) -> str | None:
    """A DVC command in another process that has claimed some of the outputs."""
    with suppress(OSError, ValueError, psutil.Error):
        for claim in read_json(workspace.root / CLAIMS).get("write", {}).values():
            if psutil.Process(claim["pid"]).status() != psutil.STATUS_ZOMBIE and claim["pid"] != os.getpid():
                return str(claim["cmd"])
    return None


def _prepare(workspace: Workspace) -> None:
    """DVC does not write its own files atomically. What a kill or a full disk cut short is derived again."""
    quote_dates(workspace.params_file)
    (workspace.root / CLAIMS).unlink(missing_ok=True)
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
    with _in_turn(), _opened(workspace) as repo:
        yield repo


def _opened(workspace: Workspace) -> Any:
    has_git = any((folder / ".git").exists() for folder in (workspace.root, *workspace.root.parents))
    return Repo(str(workspace.root), config=None if has_git else {"core": {"no_scm": True}})


@contextmanager
def _in_turn() -> Iterator[None]:
    """Around every call of DVC, whose failures it turns into ours."""
    try:
        with _turn, _quiet():
            yield
    except DvcException as error:
        causes: list[BaseException] = [error]
        while causes[-1].__cause__:
            causes.append(causes[-1].__cause__)
        if isinstance(causes[-1], LockError):
            raise BusyError("A DVC command is working in this workspace. Try again when it has finished.") from None
        if ours := next((cause for cause in causes if not isinstance(cause, DvcException)), None):
            raise ours from None
        raise LendfolioError(f"DVC stopped: {': '.join(map(str, causes))}. See `dvc status`.") from None


@contextmanager
def _quiet() -> Iterator[None]:
    """We report the progress ourselves."""
    logger = logging.getLogger("dvc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
