"""From a loan history and today's listings to the orders to place."""

import os
from importlib import import_module
from typing import Any

# The libraries underneath report usage unless told otherwise before they are imported.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    DVC_NO_ANALYTICS="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    GX_ANALYTICS_ENABLED="false",
    EVIDENTLY_DISABLE_TELEMETRY="1",
)

__version__ = "0.2.0"

_HOMES = {"Bundle": "lendfolio.valuation.bundle", "DefaultModel": "lendfolio.risk.model"}


def __getattr__(name: str) -> Any:
    """The two models are imported on first use, because they bring torch with them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'lendfolio' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
