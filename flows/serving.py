"""The standing deployments, their schedules and their trigger."""

import logging
from contextlib import chdir
from typing import Any

from flows.server import prefect_api
from lendfolio.errors import BusyError
from lendfolio.workspace import Workspace

log = logging.getLogger(__name__)

POLL = 2  # seconds between looks for a run that is due


def serve(workspace: Workspace, port: int) -> None:
    """Until it is interrupted."""
    if workspace.is_served:
        raise BusyError(f"{workspace.root} is being served already. Stop that first.")
    # Prefect puts a run's current folder on the import path, where a user's `flows/` would hide ours.
    with prefect_api(workspace, port) as url, chdir(workspace.private):
        import prefect

        from flows.recovery import close_dead_runs

        (workspace.private / "server.url").write_text(url)
        with workspace.serving_lock:
            close_dead_runs(workspace)
            deployments = _deployments(workspace)
            log.info(f"Serving {workspace.name}. The Prefect UI is at {url.removesuffix('/api')}. Ctrl-C stops it.")
            prefect.serve(*deployments, limit=1, query_seconds=POLL, print_starting_message=False)


def _deployments(workspace: Workspace) -> list[Any]:
    from prefect.events import DeploymentEventTrigger
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from flows import pipeline

    settings = workspace.params.operations

    def deployed(flow: Any, cron: str | None = None, **details: Any) -> Any:
        schedules = [Cron(cron, timezone=settings.timezone)] if cron else []
        log.info(f"{flow.name}/{workspace.name}: {cron or ('on the event' if details else 'on request')}")
        return flow.to_deployment(
            workspace.name, schedules=schedules, entrypoint_type=EntrypointType.MODULE_PATH, **details
        )

    degraded = DeploymentEventTrigger(expect={pipeline.DEGRADED}, match=pipeline.resource_of(workspace))
    return [
        deployed(pipeline.orders, settings.orders_schedule),
        deployed(pipeline.monitor, settings.monitor_schedule),
        deployed(pipeline.retrain, triggers=[degraded]),
    ]
