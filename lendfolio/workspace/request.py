"""What one run is asked to do differently."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from lendfolio.files import read_parquet
from lendfolio.loans.timeline import snapshot_date
from lendfolio.settings.options import with_options
from lendfolio.workspace.folder import Request, Workspace


def request_for(workspace: Workspace, options: Mapping[str, Any], is_unattended: bool = False) -> Request:
    usual = workspace.params.portfolio
    asked = with_options(usual, options).model_dump()
    today = datetime.now(ZoneInfo(workspace.params.operations.timezone)).date()
    changes = {name: value for name, value in asked.items() if value != getattr(usual, name)}
    return Request(changes, today if is_unattended else None)


def staleness(workspace: Workspace, scores: pl.DataFrame) -> str | None:
    """Why a run that nobody watches must withhold its orders, if it must."""
    if not (today := workspace.request.today) or scores.is_empty():
        return None
    limits = workspace.params.operations
    dated: dict[str, tuple[date | None, int]] = {
        "listings": (snapshot_date(scores), limits.max_listings_age_days),
        "book": (snapshot_date(read_parquet(workspace.loans, ["snapshot_date"])), limits.max_book_age_days),
    }
    for name, (day, limit) in dated.items():
        if day is None or (today - day).days > limit:
            age = f"is {day}, {(today - day).days:,} days ago" if day else "is unknown"
            return (
                f"Orders are withheld: the date of the {name} {age}, and operations.max_{name}_age_days is {limit}. "
                "Add a newer file."
            )
    return None
