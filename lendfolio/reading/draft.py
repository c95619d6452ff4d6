"""A first mapping for a file, which extends the built-in layout that it resembles. The user finishes it."""

import json
import re
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from lendfolio.reading.allow_list import refusal
from lendfolio.reading.cells import holds_numbers
from lendfolio.reading.guesses import UNKNOWN, USUAL_NAMES, Guesses, guess
from lendfolio.reading.listing_layouts import MARKS
from lendfolio.reading.mapping import BUILT_IN, FIELDS, REQUIRED, Mapping, platform_mapping
from lendfolio.reading.needs import ASSUMPTIONS, assumptions_for, how_to_date, how_to_state
from lendfolio.reading.recognition import ALIKE, shared_names
from lendfolio.reading.sheet import Sheet, key
from lendfolio.reading.statuses import USUAL_STATUSES, spellings_in, unknown_statuses, usual_meaning
from lendfolio.settings.data import DataSettings

DEFAULT_DATE = r"(default|charged?off|chgoff|writt?e?n?off)(ed)?(date|on|at)"


class Draft(NamedTuple):
    file: str
    text: str  # YAML
    still_needed: list[str]


class _Part(NamedTuple):
    lines: list[str]
    needed: list[str]


def draft_mapping(sheet: Sheet, settings: DataSettings) -> Draft:
    keys = list(map(key, sheet.header))
    columns = [column for column in sheet.names if keys.count(column) == 1]
    sample = next(sheet.batches(columns)).cells.select(columns) if columns else pl.DataFrame()
    extends = _resembled(sheet)
    base = platform_mapping(extends) if extends else None
    sources = base.sources(sheet) if base else {}
    plain = {name: next(key(each.column) for each in found if not each.unless) for name, found in sources.items()}
    known = {name: column for name, column in plain.items() if column in columns}
    if base:
        settings = settings.model_copy(update={"date_order": settings.date_order or base.usual_date_order})
    guesses = guess(sheet, sample, known, settings)
    is_book = "status" in guesses.columns or not (base and (base.kind == "listings" or extends == "standard"))

    used = {*guesses.columns.values(), *(base.keys if base else ())}
    others = [column for column in columns if column not in used and not refusal(sheet.names[column], False, False)]
    parts = [_columns(sheet, guesses, known, others, is_book)]
    if is_book:
        statuses, may_default = _statuses(sheet, guesses.columns.get("status"), base)
        parts += [statuses, _outcomes(guesses.columns, may_default, settings)]
        if not may_default:
            parts.append(_hidden_defaults(sheet, sample))
    parts.append(_features(sheet, sample, others, extends == "standard"))
    lines = ["# A draft: check every line.", "version: 1", *([f"extends: {extends}"] if extends else [])]
    lines += [line for part in parts for line in part.lines]
    return Draft(sheet.name, "\n".join(lines) + "\n", [need for part in parts for need in part.needed])


def _resembled(sheet: Sheet) -> str | None:
    """The built-in layout that the sheet fits, or else the one with which it shares many names."""
    layouts = {name: platform_mapping(name) for name in (*BUILT_IN, "standard")}
    if any(re.fullmatch(USUAL_NAMES["status"], column) for column in sheet.names):
        layouts = {
            name: layout
            for name, layout in layouts.items()
            if layout.kind == "book" or layout.sources(sheet).keys() & MARKS
        }
    for name, layout in layouts.items():
        if not layout.lacking(sheet, REQUIRED["listings" if name == "standard" else layout.kind]):
            return name
    closest = max(layouts, key=lambda name: shared_names(layouts[name], sheet))
    return closest if shared_names(layouts[closest], sheet) >= ALIKE else None


def _columns(sheet: Sheet, guesses: Guesses, known: dict[str, str], others: list[str], is_book: bool) -> _Part:
    required = REQUIRED["book" if is_book else "listings"]
    lines = ["columns:"]
    for name in dict.fromkeys([*USUAL_NAMES, *guesses.columns]):
        if column := guesses.columns.get(name):
            source = _text(sheet.names[column])
            if details := guesses.details.get(name):
                written = "".join(f", {detail}: {_text(value)}" for detail, value in details.items())
                lines.append(f"  {name}: {{column: {source}{written}}}")
            elif known.get(name) != column:
                lines.append(f"  {name}: {source}")
        elif name in required:
            lines.append(f"  {name}:  # {UNKNOWN}")
        elif is_book:
            lines.append(f"  # {name}:")
    standard = {key(name): name for name in FIELDS}
    lines += [f"  # {standard[column]}: {_text(sheet.names[column])}" for column in others if column in standard]
    lines += [f"  # {UNKNOWN}: {doubt}" for doubt in guesses.doubts]
    needed = [f"name the column for {name}" for name in required if name not in guesses.columns]
    return _Part(lines, needed + guesses.doubts)


def _statuses(sheet: Sheet, column: str | None, base: Mapping | None) -> tuple[_Part, bool]:
    """Also whether any loan may have defaulted."""
    inherited: dict[str, tuple[str, ...]] = {**base.statuses} if base else {}  # type: ignore[dict-item]
    spellings = list(spellings_in(sheet, column)) if column else []
    new = unknown_statuses(spellings, inherited) if base else spellings
    lines = ["statuses:"] if new or not base else []
    for status in USUAL_STATUSES if lines else ():
        meant = [text for text in new if usual_meaning(text) == status]
        # A list replaces the one that it inherits, so it repeats it.
        line = f"{status}: [{', '.join(map(_text, [*inherited.get(status, ()), *meant]))}]"
        lines.append(f"  {line}" if meant or not base else f"  # {line}")
    unknown = [text for text in new if not usual_meaning(text)]
    needed = [f"give these statuses a meaning: {', '.join(map(_text, unknown[:20]))}"] if unknown else []
    lines += [f"  # {UNKNOWN}: {need}" for need in needed]
    defaults = set(map(key, inherited.get("defaulted", ())))
    has_defaults = any(key(text) in defaults or usual_meaning(text) == "defaulted" for text in spellings)
    return _Part(lines, needed), has_defaults or bool(unknown) or not column


def _hidden_defaults(sheet: Sheet, sample: pl.DataFrame) -> _Part:
    """For a book in which no status means defaulted. It may show its defaults only by their dates."""
    dates = [column for column in sample if re.fullmatch(DEFAULT_DATE, column.name)]
    needed = [
        f"no status means defaulted, yet loans have a {_text(sheet.names[column.name])}: give them such a status"
        for column in dates
        if column.cast(pl.String).str.contains(r"\d").any()
    ]
    return _Part([f"# {UNKNOWN}: {need}" for need in needed], needed)


def _outcomes(given: Collection[str], may_default: bool, settings: DataSettings) -> _Part:
    names = assumptions_for(given) if may_default else []
    lines = [f"  # {name}: {ASSUMPTIONS[name].example}  # {UNKNOWN}: {ASSUMPTIONS[name].meaning}" for name in names]
    needed = [*map(how_to_state, names), *how_to_date(given, settings.snapshot_date)]
    return _Part(["assume:", *lines] if lines else [], needed)


def _features(sheet: Sheet, sample: pl.DataFrame, others: list[str], reads_extras: bool) -> _Part:
    lines = ["features:  # list only what was known when the loan was listed"]
    for column in (column for column in others if column not in map(key, FIELDS)):
        name = sheet.names[column]
        line = f"{_text(name)}: {'number' if holds_numbers(sample[column]) else 'category'}"
        lines.append(f"  {line}" if reads_extras and name.lower().startswith("extra_") else f"  # {line}")
    return _Part(lines, [])


def _text(name: str) -> str:
    return name if re.fullmatch(r"\w+( \w+)*", name) else json.dumps(name, ensure_ascii=not name.isprintable())
