"""Running a stage in a process of its own, forked from one that has the numerical libraries imported already."""

import gc
import logging
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable, Collection, Iterator
from importlib import import_module
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from lendfolio import errors
from lendfolio.parallel import Mapper
from lendfolio.process import die_with_parent, environment
from lendfolio.progress import show_progress
from lendfolio.workspace.folder import Request, Workspace
from lendfolio.workspace.stages import run_stage

CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()


def warm_up(stale: Collection[str]) -> None:
    """Start importing, in the background, what several of the coming stages would each spend seconds on."""
    if CAN_FORK:
        from multiprocessing import forkserver

        # Polars stays out, and with it the rest of Lendfolio: its threads would not survive a fork.
        libraries = ["lendfolio.preload", "pydantic", "ruamel.yaml", "torch", "sklearn.mixture", "scipy.optimize"]
        if {"ingest", "listings"} & set(stale):
            libraries.append("great_expectations")
        forkserver.set_forkserver_preload(libraries)
        with environment({"PYTHONSAFEPATH": "1"}):  # or it would import the user's modules from the current folder
            forkserver.ensure_running()


class StageProcess:
    """Started ahead of its turn, it imports the stage's own slow library while a core is idle."""

    def __init__(self, name: str, workspace: Workspace, library: str | None = None) -> None:
        context: Any = multiprocessing.get_context("forkserver" if CAN_FORK else "spawn")
        self.name, (self.pipe, theirs) = name, context.Pipe()
        arguments = (name, workspace.root, workspace.request, workspace.mapper, dict(os.environ), library, theirs)
        self.process = context.Process(target=_child, args=arguments)
        try:
            with theirs:
                self.process.start()
        except (EOFError, ConnectionError):  # the process that it is forked from was killed
            raise self._killed() from None

    def run(self, say: Callable[[str], None]) -> None:
        """Pass the stage's log to `say` as it comes, and raise what the stage raised."""
        try:
            self.pipe.send("go")
            while isinstance(message := self.pipe.recv(), logging.LogRecord):
                say(message.getMessage())
            self.process.join()
        except (EOFError, ConnectionError):
            message = self._killed()
        finally:
            self.close()
        if message:
            raise message

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def _killed(self) -> errors.KilledError:
        return errors.KilledError(f"The stage {self.name} was killed, perhaps for lack of memory. Run again.")


def _child(
    name: str,
    root: Path,
    request: Request,
    mapper: Mapper,
    variables: dict[str, str],
    library: str | None,
    parent: Connection,
) -> None:
    gc.freeze()  # a collection in a fork would copy every page that it walks
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run ends it, so that Ctrl-C is not taken for a passing fault
    os.environ.update(variables)
    show_progress(QueueHandler(SimpleNamespace(put_nowait=parent.send)))
    try:
        if library:
            import_module(library)
        parent.recv()
        run_stage(name, Workspace(root, request, mapper))
        parent.send(None)
    except BaseException as error:  # a panic in a compiled library is no Exception
        parent.send(plain_error(error, name))


def plain_error(error: BaseException, stage: str) -> Exception:
    """One that the parent can rebuild without the stage's libraries."""
    if isinstance(error, errors.LendfolioError):
        return next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)(str(error))
    if lost := next((cause for cause in _causes(error) if isinstance(cause, ConnectionError | TimeoutError)), None):
        return errors.ServerError(f"A server that the stage {stage} needs does not answer ({lost}). Check it.")
    if isinstance(error, OSError):
        return error
    failure = RuntimeError(f"{type(error).__name__} in the stage {stage}: {error}")
    failure.add_note("".join(traceback.format_exception(error)))
    return failure


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
