"""Running a stage in a process of its own, forked from one that has the numerical libraries imported already."""

import gc
import logging
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable, Collection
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
        with theirs:
            self.process.start()

    def run(self, say: Callable[[str], None]) -> None:
        """Pass the stage's log to `say` as it comes, and raise what the stage raised."""
        try:
            self.pipe.send("go")
            while isinstance(message := self.pipe.recv(), logging.LogRecord):
                say(message.getMessage())
            self.process.join()
        except (EOFError, ConnectionError):
            message = errors.LendfolioError(f"The stage {self.name} was killed, perhaps for lack of memory. Run again.")
        finally:
            self.close()
        if message:
            raise message

    def close(self) -> None:
        if self.process.is_alive():
            self.process.kill()
        self.pipe.close()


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
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.update(variables)
    show_progress(QueueHandler(SimpleNamespace(put_nowait=parent.send)))
    try:
        if library:
            import_module(library)
        parent.recv()
        run_stage(name, Workspace(root, request, mapper))
        parent.send(None)
    except errors.LendfolioError as error:
        plain = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        parent.send(plain(str(error)))
    except OSError as error:
        parent.send(error)
    except BaseException as error:  # a panic in a compiled library is no Exception
        failure = RuntimeError(f"{type(error).__name__} in the stage {name}: {error}")
        failure.add_note(traceback.format_exc())
        parent.send(failure)
