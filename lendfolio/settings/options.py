"""Options that replace some of the portfolio settings, for one command."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from lendfolio.checked import Place, faults_of
from lendfolio.errors import SettingsError
from lendfolio.settings.portfolio import CAPPED_COLUMNS, EVERY_OTHER, PortfolioSettings


def with_options(base: PortfolioSettings | None, options: Mapping[str, Any]) -> PortfolioSettings:
    """`base` with the options that were given. None is for a file of scores, where nothing is left out unasked."""
    base = base or PortfolioSettings(keep_flagged=True, keep_expired=True)
    given = {name: value for name, value in options.items() if value not in (None, ())}
    changes = _implied(given) | given
    for name in CAPPED_COLUMNS.keys() & given.keys():
        caps = (cap.rpartition("=") for cap in given[name])
        changes[name] = getattr(base, name) | {group or EVERY_OTHER: share for group, _, share in caps}
    try:
        return PortfolioSettings.model_validate(base.model_dump() | changes)
    except ValidationError as error:
        raise SettingsError(" ".join(faults_of(error, PortfolioSettings, _as_option))) from None


def _implied(given: Mapping[str, Any]) -> dict[str, Any]:
    """The way of asking that the options point to, which replaces the one in the settings."""
    targets = given.keys() & {"target_return", "target_irr"}
    if len(targets) == 2:
        raise SettingsError("--target-return and --target-irr are two ways to set one target. Give only one.")
    if targets and given.get("objective", "least_risk") != "least_risk":
        raise SettingsError(f"--objective {given['objective']} has no use for a target. Drop one or the other.")
    if targets:
        return {"objective": "least_risk", "target_return": None, "target_irr": None}
    if given.get("objective") == "best_sharpe":
        return {"max_risk": None}
    return {"objective": "most_return"} if "max_risk" in given else {}


def _as_option(place: Place) -> str:
    return f"--{str(place[0]).replace('_', '-')}"
