"""Settings that people write, checked, with every fault put into words."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

Place = tuple[int | str, ...]  # the keys that lead to a value

# What pydantic says of these would mean little to someone editing a file.
WANTED = {
    "float_parsing": "should be a plain number, such as 15000",
    "model_type": "should be a group of keys and values",
}


class Settings(BaseModel):
    """An unknown key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def dotted(place: Place) -> str:
    return ".".join(map(str, place))


def faults_of(error: ValidationError, kind: type[Settings], name_of: Callable[[Place], str] = dotted) -> list[str]:
    """A sentence for each fault that `kind` found. `name_of` names a value as its writer knows it."""
    sentences = []
    for fault in error.errors():
        name = name_of(fault["loc"]) if fault["loc"] else ""
        if fault["type"] == "extra_forbidden":
            near = get_close_matches(str(fault["loc"][-1]), _keys_beside(fault["loc"], kind), 1)
            sentences.append(f"{name} is no setting. Did you mean {near[0]}?" if near else f"{name} is no setting.")
        elif fault["type"] == "missing":
            sentences.append(f"{name} is missing.")
        elif fault["type"] == "value_error":
            cause = str(fault["ctx"]["error"])
            sentences.append(f"{name}: {cause}." if name else f"{cause}.")
        else:
            wanted = WANTED.get(fault["type"], fault["msg"].removeprefix("Input "))
            sentences.append(f"{name or 'It'} {wanted}, not {fault['input']!r}.")
    return sentences


def _keys_beside(place: Place, kind: Any) -> list[str]:
    for key in place[:-1]:
        field = getattr(kind, "model_fields", {}).get(key)
        kind = field and field.annotation
    return list(getattr(kind, "model_fields", ()))
