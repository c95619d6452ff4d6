"""What the monitoring and the retraining flows return."""

from typing import TYPE_CHECKING, NotRequired, TypedDict

from lendfolio.workspace.promotion import GateDecision

if TYPE_CHECKING:
    from lendfolio.monitoring.findings import Drift, Performance


class Retraining(GateDecision):
    outcome: str  # in words


class Monitoring(TypedDict):
    drift: "Drift"
    performance: "Performance"
    retrain: bool  # whether one was asked for
    decision: NotRequired[Retraining]  # if it has run already
