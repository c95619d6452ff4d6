"""`params.yaml`, typed."""

import re
from datetime import date
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, ValidationError, field_validator

from lendfolio.checked import Settings, faults_of
from lendfolio.errors import SettingsError
from lendfolio.formats import Format
from lendfolio.settings.data import DataSettings
from lendfolio.settings.history import HistorySettings
from lendfolio.settings.model import ModelSettings
from lendfolio.settings.monitoring import MonitoringSettings
from lendfolio.settings.portfolio import PortfolioSettings
from lendfolio.settings.valuation import ValuationSettings
from lendfolio.workspace.yaml_files import read_yaml, write_yaml

# A step is given the content of params.yaml, in case a setting must be renamed or rewritten. Settings and stages that
# only come or go need none: see `upgrade`.
WORKSPACE = Format("workspace", [lambda settings: settings], SettingsError)
NAME = r"^[\w .-]+$"


class RegistrySettings(Settings):
    tracking_uri: str | None = None
    name: str = Field(default="lendfolio", pattern=NAME)
    approval: bool = False


class OperationsSettings(Settings):
    name: str | None = Field(default=None, pattern=NAME)
    orders_schedule: str | None = "0 7 * * *"
    monitor_schedule: str | None = "0 6 * * *"
    timezone: str = "UTC"
    max_listings_age_days: int = Field(default=3, ge=0)
    max_book_age_days: int = Field(default=75, ge=0)
    cool_down_days: float = Field(default=7, ge=0)
    alert_blocks: tuple[str, ...] = ()
    dask_scheduler: str | None = Field(default=None, pattern=r"^((tcp|tls)://)?[^/]+:\d+$")

    @field_validator("orders_schedule", "monitor_schedule")
    @classmethod
    def _cron(cls, schedule: str | None) -> str | None:
        """Its shape alone. Prefect, which is slow to import, checks each field when `serve` starts."""
        if schedule is None or re.fullmatch(r"@[A-Za-z]+", schedule):
            return schedule
        fields = schedule.split()
        if len(fields) not in (5, 6):
            raise ValueError(f"{schedule!r} is no cron schedule. Write it like '0 7 * * *' or '@daily'")
        if len(fields) == 6 and not fields[-1].isdecimal():
            raise ValueError(
                f"Prefect reads the last of six fields as seconds, so {schedule!r} would start several runs a minute. "
                "Write five fields, minutes first, like '0 7 * * *'"
            )
        return schedule

    @field_validator("timezone")
    @classmethod
    def _zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is no time zone. Write it like Europe/Paris") from None


class Params(Settings):
    format: int = Field(ge=1, strict=True)
    data: DataSettings
    history: HistorySettings
    model: ModelSettings
    valuation: ValuationSettings
    portfolio: PortfolioSettings
    monitoring: MonitoringSettings
    registry: RegistrySettings
    operations: OperationsSettings


def load_params(path: Path) -> Params:
    return checked_params(read_yaml(path))


def checked_params(content: Any) -> Params:
    if isinstance(content, dict) and isinstance(content.get("format"), int):
        WORKSPACE.check(content["format"], "params.yaml")
    try:
        return Params.model_validate(content)
    except ValidationError as error:
        raise SettingsError("\n  ".join(["Mend params.yaml:", *faults_of(error, Params)])) from None


def set_params(path: Path, **sections: dict[str, Any]) -> None:
    """Change some values, keeping the comments."""
    content = read_yaml(path, to_edit=True)
    for section, values in sections.items():
        content[section].update(values)
    write_yaml(content, path)


def quote_dates(path: Path) -> None:
    """DVC cannot load a file in which a date has no quotes, which is how most people write one."""
    dates = {
        name: {key: str(value) for key, value in section.items() if isinstance(value, date)}
        for name, section in read_yaml(path).items()
        if isinstance(section, dict)
    }
    if any(dates.values()):
        set_params(path, **dates)
