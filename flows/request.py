"""What one run is asked to do differently."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from flows.commands.portfolio_options import with_options
from tasks.workspace import Request, Workspace


def request_for(workspace: Workspace, options: Mapping[str, Any], is_unattended: bool = False) -> Request:
    usual = workspace.params.portfolio
    asked = with_options(usual, options).model_dump()
    today = datetime.now(ZoneInfo(workspace.params.operations.timezone)).date()
    changes = {name: value for name, value in asked.items() if value != getattr(usual, name)}
    return Request(changes, today if is_unattended else None)
