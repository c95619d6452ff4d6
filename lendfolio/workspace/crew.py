"""The processes that work for one run, and stopping them all."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from lendfolio.errors import CancelledError
from lendfolio.workspace.folder import Workspace
from lendfolio.workspace.processes import StageProcess

# A stage that leaves a core idle, the later stage that will then have work too, and the slow library of that one.
FORETELLS = {"features": ("monitor", "evidently"), "evaluate": ("promote", "mlflow.store.tracking.sqlalchemy_store")}
CANCELLED = "The run was cancelled before it had finished."


class Crew:
    """Each stage has a thread of its own, which calls `run` within `shift`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.is_stopped = workspace, False
        self._on_shift: set[str] = set()
        self._early: dict[str, StageProcess] = {}
        self._started: list[StageProcess] = []

    @contextmanager
    def shift(self, name: str) -> Iterator[None]:
        """Around all that is done for a stage. After `stop`, none begins, and a failure is put down to that."""
        self._on_shift.add(name)
        try:
            if self.is_stopped:
                raise CancelledError(CANCELLED)
            yield
        except Exception:
            if self.is_stopped:
                raise CancelledError(CANCELLED) from None
            raise
        finally:
            self._on_shift.discard(name)

    def run(self, name: str, say: Callable[[str], None]) -> None:
        if name in FORETELLS and FORETELLS[name][0] not in self._early:
            later, library = FORETELLS[name]
            self._early[later] = self._start(later, library)
        (self._early.pop(name, None) or self._start(name)).run(say)

    def stop(self) -> None:
        """It returns when nothing works in the workspace any more, so that the lock can be freed."""
        self.is_stopped = True
        while self._on_shift:
            for stage in list(self._started):
                stage.process.kill()
            self._kill_users_commands()
            time.sleep(0.05)
        for stage in self._early.values():
            stage.close()

    def _start(self, name: str, library: str | None = None) -> StageProcess:
        stage = StageProcess(name, self.workspace, library)
        self._started.append(stage)
        return stage

    def _kill_users_commands(self) -> None:
        """DVC starts those itself, and tells each of them its workspace."""
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if child.environ().get("DVC_ROOT") == str(self.workspace.root):
                    child.kill()
