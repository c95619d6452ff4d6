"""Options that replace some of the portfolio settings, for one command."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from lendfolio.checked import Place, faults_of
from lendfolio.errors import SettingsError
from lendfolio.settings.portfolio import AIMED, CAPPED_COLUMNS, EVERY_OTHER, PortfolioSettings, group_name, own_setting

ANY_CAP = re.compile(r"(?P<column>[^:=]+)(?:[:=](?P<group>.+))?=(?P<share>[^=]+)")


def with_options(base: PortfolioSettings | None, options: Mapping[str, Any]) -> PortfolioSettings:
    """`base` with the options that were given. None is for a file of scores, where nothing is left out unasked."""
    base = base or PortfolioSettings(keep_flagged=True, keep_expired=True)
    given = {name: value for name, value in options.items() if value not in (None, ())}
    changes = _implied(given, base) | given
    for name in CAPPED_COLUMNS.keys() & given.keys():
        caps = (cap.rpartition("=") for cap in given[name])
        changes[name] = getattr(base, name) | {group or EVERY_OTHER: share for group, _, share in caps}
    changes["caps"] = dict(base.caps)
    for cap in given.get("caps", ()):
        if not (parts := ANY_CAP.fullmatch(cap)):
            raise SettingsError(f"--cap {cap} is not understood. Write it like cluster=30% or home_ownership:rent=20%.")
        column, share = parts["column"].strip(), {group_name(parts["group"] or EVERY_OTHER): parts["share"]}
        if own := own_setting(column):
            changes[own] = changes.get(own, getattr(base, own)) | share
        else:
            changes["caps"][column] = changes["caps"].get(column, {}) | share
    try:
        return PortfolioSettings.model_validate(base.model_dump() | changes)
    except ValidationError as error:
        raise SettingsError(" ".join(faults_of(error, PortfolioSettings, _as_option))) from None


def _implied(given: Mapping[str, Any], base: PortfolioSettings) -> dict[str, Any]:
    """The way of asking that the options point to, which replaces the one in the settings."""
    targets = given.keys() & {"target_return", "target_irr"}
    if len(targets) == 2:
        raise SettingsError("--target-return and --target-irr are two ways to set one target. Give only one.")
    if targets and given.get("objective", "least_risk") not in AIMED:
        raise SettingsError(f"--objective {given['objective']} has no use for a target. Drop one or the other.")
    implied: dict[str, Any] = {"max_risk": None} if given.get("objective") in ("best_sharpe", "least_shortfall") else {}
    if targets:
        objective = base.objective if base.objective in AIMED and "max_risk" not in given else "least_risk"
        return implied | {"objective": objective, "target_return": None, "target_irr": None}
    return implied | ({"objective": "most_return"} if "max_risk" in given else {})


def _as_option(place: Place) -> str:
    return "--cap" if place[0] == "caps" else f"--{str(place[0]).replace('_', '-')}"
