"""The event by which the monitor asks for a retrain, and the automation that hears it."""

from typing import TYPE_CHECKING

from prefect.events import DeploymentEventTrigger, emit_event

from lendfolio.files import read_json
from lendfolio.workspace import Workspace
from lendfolio.workspace.identity import identity_of
from lendfolio.workspace.models import exported_record

if TYPE_CHECKING:
    from lendfolio.monitoring.findings import Findings

DEGRADED = "lendfolio.model.degraded"
IDENTITY = "lendfolio.identity"  # a label of the event's resource


def announce_decay(workspace: Workspace, findings: "Findings") -> None:
    resource = {
        "prefect.resource.id": f"lendfolio.workspace.{workspace.name}",
        "prefect.resource.name": workspace.name,
        IDENTITY: identity_of(workspace),
    }
    drift, performance = findings["drift"], findings["performance"]
    payload = {
        "champion": read_json(exported_record(workspace))["version"],
        "performance": {key: performance[key] for key in ("verdict", "reason", "checks")},
        "drift": {key: drift[key] for key in ("verdict", "reason")},
    }
    emit_event(DEGRADED, resource, payload=payload)


def retrain_trigger(workspace: Workspace, name: str, is_enabled: bool) -> DeploymentEventTrigger:
    return DeploymentEventTrigger(
        name=f"Retrain {name} when its champion degrades",
        description="The monitor's event has the finding. While this is off, only a person starts a retrain.",
        enabled=is_enabled,
        expect={DEGRADED},
        match={IDENTITY: identity_of(workspace)},
    )
