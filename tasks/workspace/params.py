"""`params.yaml`, typed."""

from datetime import date, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import Field, ValidationError, field_validator
from ruamel.yaml import YAML, YAMLError

from lendfolio.errors import SettingsError
from lendfolio.settings.base import Settings
from lendfolio.settings.data import DataSettings
from lendfolio.settings.history import HistorySettings
from lendfolio.settings.model import ModelSettings
from lendfolio.settings.monitoring import MonitoringSettings
from lendfolio.settings.portfolio import PortfolioSettings
from lendfolio.settings.valuation import ValuationSettings

FORMAT = 1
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
        try:
            if schedule is not None:
                CronSim(schedule, datetime.min)
        except CronSimError:
            raise ValueError(f"{schedule!r} is no cron schedule. Write it like '0 7 * * *'") from None
        return schedule

    @field_validator("timezone")
    @classmethod
    def _zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is no time zone. Write it like Europe/Paris") from None


class Params(Settings):
    format: Literal[1]
    data: DataSettings
    history: HistorySettings
    model: ModelSettings
    valuation: ValuationSettings
    portfolio: PortfolioSettings
    monitoring: MonitoringSettings
    registry: RegistrySettings
    operations: OperationsSettings


def load_params(path: Path) -> Params:
    """Read as DVC reads it: YAML 1.2, in which a repeated key is an error."""
    try:
        content = YAML(typ="safe").load(path)
    except (YAMLError, ValueError) as error:
        raise SettingsError(f"{path.name} is not valid YAML. Mend it:\n{error}") from None
    if isinstance(content, dict) and isinstance(content.get("format"), int) and content["format"] > FORMAT:
        raise SettingsError(f"This workspace has format {content['format']}, from a later release. Upgrade Lendfolio.")
    try:
        return Params.model_validate(content)
    except ValidationError as error:
        raise SettingsError("\n  ".join([f"Mend {path.name}:", *map(_in_words, error.errors())])) from None


def set_params(path: Path, **sections: dict[str, Any]) -> None:
    """Change some values, keeping the comments."""
    from lendfolio.files import replacing

    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 200
    yaml.representer.add_representer(type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null"))
    content = yaml.load(path)
    for section, values in sections.items():
        content[section].update(values)
    with replacing(path) as draft:
        yaml.dump(content, draft)


def quote_dates(path: Path) -> None:
    """DVC cannot load a file in which a date has no quotes, which is how most people write one."""
    dates = {
        name: {key: str(value) for key, value in section.items() if isinstance(value, date)}
        for name, section in YAML(typ="safe").load(path).items()
        if isinstance(section, dict)
    }
    if any(dates.values()):
        set_params(path, **dates)


def _in_words(fault: Any) -> str:
    key = ".".join(map(str, fault["loc"])) or "the file"
    if fault["type"] == "extra_forbidden":
        section: Any = Params.model_fields[fault["loc"][0]].annotation if len(fault["loc"]) > 1 else Params
        near = get_close_matches(str(fault["loc"][-1]), section.model_fields, 1)
        return f"{key} is no setting." + (f" Did you mean {near[0]}?" if near else "")
    if fault["type"] == "missing":
        return f"{key} is missing."
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}."
    wanted = "should be a group of keys and values" if fault["type"] == "model_type" else fault["msg"]
    return f"{key} {wanted.removeprefix('Input ')}, not {fault['input']!r}."
