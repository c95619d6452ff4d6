"""Serving a workspace's deployments, for as long as it takes."""

import logging
import os
import time
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any

from flows.server import is_answering, note_served, prefect_api
from lendfolio.errors import BusyError
from lendfolio.workspace import Workspace

log = logging.getLogger(__name__)

POLL = 2  # seconds between looks for a run that is due


def serve(workspace: Workspace, port: int) -> None:
    """Until it is interrupted."""
    if workspace.is_served:
        raise BusyError(f"{workspace.root} is being served already. Stop that first.")
    # Prefect puts a run's current folder on the import path, where a user's `flows/` would hide ours.
    with prefect_api(workspace, port) as api, chdir(workspace.private):
        from flows.deployments import deployments

        served = deployments(workspace, api.is_own)
        note_served(workspace, api)
        with workspace.serving_lock:
            while _serve_until_lost(workspace, served):
                if api.is_own:
                    raise api.silence()
                log.warning(f"The Prefect server at {api.url} does not answer. Nothing is started until it does.")
                while not is_answering():
                    time.sleep(POLL)
                served = deployments(workspace, api.is_own)


def _serve_until_lost(workspace: Workspace, served: list[Any]) -> bool:
    """Whether it ended because the server stopped answering."""
    import prefect
    from prefect.settings import Settings
    from prefect.utilities.services import ServiceErrorThresholdExceeded

    from flows.recovery import close_dead_runs

    _check_alert_blocks(workspace)
    close_dead_runs(workspace)
    log.info(f"Serving {served[0].name}. The Prefect UI is at {Settings().ui_url}. Ctrl-C stops it.")
    is_lost = False
    try:
        # Prefect would pause the deployments on its way out, and the next start could not tell that from a person's
        # pause. It also prints a traceback for each request that fails.
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            prefect.serve(*served, limit=1, query_seconds=POLL, pause_on_shutdown=False, print_starting_message=False)
    except* ServiceErrorThresholdExceeded:
        is_lost = True
    return is_lost


def _check_alert_blocks(workspace: Workspace) -> None:
    """Only a warning, because a block is made in the UI that is about to be served."""
    from flows.alerts import addressing_of
    from flows.delivery import DeliveryError, load_block

    for name in addressing_of(workspace)["blocks"]:
        try:
            load_block(name)
        except DeliveryError as error:
            log.warning(f"No alert can be sent through {name} yet: {error}")
