"""Spreading independent pieces of work over Dask's workers, as Prefect tasks."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from lendfolio.errors import SettingsError
from lendfolio.workspace import Workspace

WAVE = 32  # pieces in flight, which bounds the memory of a stream
CONNECT_LIMIT = 10  # seconds


def with_workers(workspace: Workspace) -> Workspace:
    """Its mapper stays the built-in `map`, unless the settings name a scheduler."""
    if workspace.params.operations.dask_scheduler:
        workspace.mapper = partial(_on_workers, workspace.root)
    return workspace


def _on_workers(root: Path, work: Callable[[Any], Any], pieces: Iterable[Any]) -> Iterator[Any]:
    from flows.server import prefect_api

    workspace = Workspace(root)
    address, pending = workspace.params.operations.dask_scheduler, iter(pieces)
    _require_workers(address)
    with prefect_api(workspace):
        from prefect_dask import DaskTaskRunner

        from flows.spread import spread

        while wave := [partial(work, piece) for piece in islice(pending, WAVE)]:
            yield from spread.with_options(task_runner=DaskTaskRunner(address=address))(partial(iter, wave))


def _require_workers(address: str | None) -> None:
    from distributed import Client

    try:
        with Client(address, timeout=CONNECT_LIMIT, set_as_default=False) as client:
            client.wait_for_workers(1, CONNECT_LIMIT)
    except OSError as error:
        raise SettingsError(
            f"No Dask worker answers at {address} ({error}). Start one, or unset operations.dask_scheduler."
        ) from None
