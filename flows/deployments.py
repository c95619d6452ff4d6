"""A workspace's three deployments. What an operator has switched off in Prefect stays off."""

import asyncio
import hashlib
import logging
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import VariableCreate
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.schedules import Cron, Schedule
from prefect.server.schemas.schedules import CronSchedule
from prefect.states import Cancelled
from prefect.types.entrypoint import EntrypointType

from flows import pipeline
from flows.events import DEGRADED, retrain_trigger
from flows.server import last_served
from lendfolio.errors import SettingsError
from lendfolio.workspace import Workspace
from lendfolio.workspace.identity import identity_of

log = logging.getLogger(__name__)

TAG = "workspace-"  # and its identity. Release 0.1.0 gave no tag.
SCHEDULES: dict[Any, str | None] = {
    pipeline.orders: "orders_schedule",
    pipeline.monitor: "monitor_schedule",
    pipeline.retrain: None,
}

Earlier = dict[str, DeploymentResponse]  # by flow


def deployments(workspace: Workspace, owns_server: bool) -> list[RunnerDeployment]:
    """They take the place of those that the workspace had, and never of another workspace's."""
    tag, name = TAG + identity_of(workspace), workspace.name
    starts = {flow: _first_start(workspace, setting) for flow, setting in SCHEDULES.items()}
    with get_client(sync_client=True) as client:
        namesakes = _found(client, name={"any_": [name]})
        if not _claim(client, workspace, namesakes, owns_server):
            name, namesakes = f"{name}-{identity_of(workspace)}", {}
            log.info(f"Another workspace has the name {workspace.name} on this server, so this one is {name}.")
        earlier = namesakes | _found(client, tags={"all_": [tag]})
        wanted = []
        for flow, start in starts.items():
            before = earlier.get(flow.name)
            is_paused = bool(before and before.paused and not _paused_by_stopping(earlier))
            triggers = [retrain_trigger(workspace, name, _hears(client, before))] if flow is pipeline.retrain else []
            deployment: Any = flow.to_deployment(
                name,
                schedules=_schedules(workspace, SCHEDULES[flow], before),
                triggers=list(triggers),
                paused=is_paused,
                tags=[tag],
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            log.info(f"{flow.name}/{name}: {_described(deployment, start)}")
            wanted.append(deployment)
            if before:
                _tidy(client, before, name)
    return wanted


def _found(client: SyncPrefectClient, **conditions: Any) -> Earlier:
    return {
        flow.name: deployment
        for flow in SCHEDULES
        for deployment in client.read_deployments(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [flow.name]}}),
            deployment_filter=DeploymentFilter(**conditions),
        )
    }


def _claim(client: SyncPrefectClient, workspace: Workspace, namesakes: Earlier, owns_server: bool) -> bool:
    """Whether its name is the workspace's. A variable holds the claim, since only one of two can make that."""
    variable = f"lendfolio-name-{hashlib.sha256(workspace.name.encode()).hexdigest()[:12]}"
    claim = {"name": workspace.name, "workspace": identity_of(workspace)}
    if owns_server:
        with suppress(ObjectNotFound):  # a copy of a workspace has the original's in its database
            client.delete_variable_by_name(variable)
    elif not last_served(workspace) and any(not (_is_tagged(it) or it.paused) for it in namesakes.values()):
        return False  # release 0.1.0 is serving another workspace under it
    with suppress(ObjectAlreadyExists):
        client.create_variable(VariableCreate.model_validate({"name": variable, "value": claim}))
    return getattr(client.read_variable_by_name(variable), "value", None) == claim


def _is_tagged(deployment: DeploymentResponse) -> bool:
    return any(tag.startswith(TAG) for tag in deployment.tags)


def _paused_by_stopping(earlier: Earlier) -> bool:
    """Release 0.1.0 paused all three whenever `serve` ended."""
    return all(it.paused and not _is_tagged(it) for it in earlier.values())


def _hears(client: SyncPrefectClient, retrain: DeploymentResponse | None) -> bool:
    """Whether the automation is on. Prefect makes it afresh each time that the deployment is served."""
    automations = client.read_resource_related_automations(f"prefect.deployment.{retrain.id}") if retrain else []
    return all(it.enabled for it in automations if getattr(it.trigger, "expect", None) == {DEGRADED})


def _schedules(workspace: Workspace, setting: str | None, before: DeploymentResponse | None) -> list[Schedule]:
    settings, earlier = workspace.params.operations, before.schedules if before else []
    if not (cron := setting and getattr(settings, setting)):
        return []
    slug = earlier[0].slug if earlier else None  # once an operator has given one, Prefect insists on it
    return [Cron(cron, timezone=settings.timezone, active=all(it.active for it in earlier), slug=slug)]


def _first_start(workspace: Workspace, setting: str | None) -> datetime | None:
    """By the code that Prefect's scheduler uses."""
    settings = workspace.params.operations
    if not (cron := setting and getattr(settings, setting)):
        return None
    try:
        return asyncio.run(CronSchedule(cron=cron, timezone=settings.timezone).get_dates(1))[0]
    except (ValueError, IndexError):
        raise SettingsError(
            f"Mend params.yaml: Prefect finds no time in operations.{setting}, {cron!r}. Write it like '0 7 * * *'."
        ) from None


def _described(deployment: Any, start: datetime | None) -> str:
    if deployment.triggers:
        return "on the monitor's event" if deployment.triggers[0].enabled else "its automation is off in Prefect"
    if not start:
        return "on request"
    if deployment.paused or not deployment.schedules[0].active:
        return "paused in Prefect"
    return f"{deployment.schedules[0].schedule.cron}, next on {start:%a %Y-%m-%d at %H:%M %Z}"


def _tidy(client: SyncPrefectClient, before: DeploymentResponse, name: str) -> None:
    """One under an earlier name goes. Of the runs that fell due while nothing served them, the last is enough."""
    if before.name != name:
        client.delete_resource_owned_automations(f"prefect.deployment.{before.id}")
        client.delete_deployment(before.id)
        return
    overdue = {
        "deployment_id": {"any_": [before.id]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    runs = client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(overdue), sort=FlowRunSort.EXPECTED_START_TIME_DESC
    )
    for run in [run for run in runs if run.auto_scheduled][1:]:
        client.set_flow_run_state(run.id, Cancelled(name="Missed", message="The workspace was not being served."))
