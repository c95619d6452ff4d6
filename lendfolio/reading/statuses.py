"""A file's words for the state of a loan."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from lendfolio.loans.schema import STATUSES
from lendfolio.reading import spelling
from lendfolio.reading.sheet import Sheet, key

USUAL_STATUSES = {
    "current": r"current|active|open|performing|running|live|issued",
    "late": r"(late|inarrears|arrears|overdue|pastdue|delinquent)(\d+(days)?)?",
    "repaid": r"(fully)?(re)?paid(off|infull|early)?|prepaid|completed|redeemed|pif",
    "defaulted": r"default(ed)?|charged?off|chgoff|writt?e?n?off",
    "never_funded": r"cancell?ed|rejected|declined",
}


def spellings_in(sheet: Sheet, column: str) -> Iterable[str]:
    """Every spelling in the file, because the rare statuses are the ones that matter."""
    found = {text for batch in sheet.batches([column]) for text in batch.cells[column].cast(pl.String).unique() if text}
    named = {key(text): text.strip() for text in sorted(found) if text.strip().lower() not in spelling.MISSING}
    yield from (text for name, text in named.items() if name)


def unknown_statuses(spellings: Iterable[str], meanings: Mapping[Any, Iterable[str]]) -> list[str]:
    known = {*STATUSES, *(key(text) for texts in meanings.values() for text in texts)}
    return [text for text in spellings if key(spelling.category(text)) not in known]


def usual_meaning(text: str) -> str | None:
    return next((status for status, usual in USUAL_STATUSES.items() if re.fullmatch(usual, key(text))), None)
