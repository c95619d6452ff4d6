"""The saved suites of a Great Expectations project, read and written as JSON: the library takes seconds to import.

Each of our expectations carries its checksum. Whatever has none, or no longer matches it, is the user's, and is kept.
"""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from lendfolio.errors import SettingsError
from lendfolio.files import write_text
from lendfolio.validation.rules import BID_RULES, LISTING_RULES, RULES, Rule

log = logging.getLogger(__name__)

Expectation = dict[str, Any]  # as Great Expectations saves it

RULES_OF = {"loans": RULES, "listings": LISTING_RULES, "bids": BID_RULES}
MARK = "lendfolio"  # the key of the checksum, in `meta`
OUR_WORDS = "Lendfolio quarantines a row if "
CONFIGURATION = Path(__file__).with_name("project") / "great_expectations.yml"


@dataclass(frozen=True)
class Suite:
    name: str  # loans, listings or bids
    own: Sequence[Expectation] = ()

    @property
    def file(self) -> str:
        """As the user knows it."""
        return f"gx/expectations/{self.name}.json"


def as_expectation(rule: Rule) -> Expectation:
    saved = {
        "type": rule.type,
        "kwargs": rule.kwargs,
        "description": f"{OUR_WORDS}{rule.reason}.",
        "severity": "critical",
    }
    return saved | {"meta": {MARK: _checksum(saved)}}


def read_suite(project: Path, name: str) -> Suite:
    """`project` is the folder `gx`. A suite that is not there has only our rules."""
    return Suite(name, _own(_saved(project, name)["expectations"]))


def provide_suites(project: Path) -> None:
    """Write what the project lacks, and put this release's rules in place of any earlier one's."""
    for name, text in {CONFIGURATION.name: CONFIGURATION.read_text("utf-8"), ".gitignore": "uncommitted/\n"}.items():
        if not (project / name).exists():
            write_text(text, project / name)
    for name, rules in RULES_OF.items():
        saved = _saved(project, name)
        ours = [as_expectation(rule) | {"id": _id(name, rule.reason)} for rule in rules]
        if [it for it in saved["expectations"] if MARK in _meta(it)] != ours:
            if any(MARK in _meta(it) and not _is_ours(it) for it in saved["expectations"]):
                log.warning(f"A rule in {Suite(name).file} was edited. Your version is kept, and ours holds beside it.")
            saved["expectations"] = ours + _own(saved["expectations"])
            write_text(json.dumps(saved, indent=2, sort_keys=True) + "\n", _path(project, name))
    for path in sorted(project.glob("expectations/[!.]*.json")):
        if path.stem not in RULES_OF:
            log.warning(f"{Suite(path.stem).file} is not applied: the suites are {', '.join(RULES_OF)}.")


def _path(project: Path, name: str) -> Path:
    return project / "expectations" / f"{name}.json"


def _saved(project: Path, name: str) -> dict[str, Any]:
    if not (path := _path(project, name)).exists():
        return {"name": name, "id": _id(name), "expectations": [], "meta": {}, "notes": None}
    remedy = "Mend it, or delete it to start again from Lendfolio's rules."
    try:
        saved = json.loads(path.read_bytes())
    except ValueError as error:
        raise SettingsError(f"{Suite(name).file} is not valid JSON ({error}). {remedy}") from None
    entries = saved.get("expectations") if isinstance(saved, dict) else None
    if not isinstance(entries, list) or not all(map(_is_expectation, entries)):
        raise SettingsError(
            f'{Suite(name).file} needs a list of "expectations", each with "type" and "kwargs". {remedy}'
        )
    return dict(saved)


def _is_expectation(entry: Any) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
        return False
    return isinstance(entry.get("kwargs"), dict) and isinstance(_meta(entry), dict)


def _own(expectations: list[Expectation]) -> list[Expectation]:
    return [_adopted(it) if MARK in _meta(it) else it for it in expectations if not _is_ours(it)]


def _adopted(edited: Expectation) -> Expectation:
    """One of ours that the user has changed, less what is no longer true of it."""
    own = edited | {"id": _id(_checksum(edited)), "meta": _unmarked(edited)}
    if str(own.get("description")).startswith(OUR_WORDS):
        del own["description"]
    return own


def _is_ours(expectation: Expectation) -> bool:
    return _meta(expectation).get(MARK) == _checksum(expectation)


def _meta(expectation: Expectation) -> dict[str, Any]:
    return expectation.get("meta") or {}


def _unmarked(expectation: Expectation) -> dict[str, Any]:
    return {key: value for key, value in _meta(expectation).items() if key != MARK}


def _checksum(expectation: Expectation) -> str:
    content = [*map(expectation.get, ("type", "kwargs", "description", "severity")), _unmarked(expectation)]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def _id(*names: str) -> str:
    return str(uuid5(NAMESPACE_OID, "/".join((MARK, *names))))
