"""Chooses the mapping that fits each table of a file."""

from itertools import islice
from pathlib import Path

from lendfolio.errors import InputError
from lendfolio.reading.cells import Cells
from lendfolio.reading.containers import open_sheets
from lendfolio.reading.listing_layouts import for_listings
from lendfolio.reading.mapping import AFTER_LISTING, REQUIRED, Mapping, built_in, standard
from lendfolio.reading.needs import how_to_date, how_to_state, unstated
from lendfolio.reading.sheet import Sheet, key, quoted
from lendfolio.settings.data import DataSettings

ALIKE = 12  # shared names that make a file look like a layout


class UnknownLayoutError(InputError):
    """No mapping fits. It carries the table, so that one can be drafted."""

    def __init__(self, message: str, sheet: Sheet) -> None:
        super().__init__(message)
        self.sheet = sheet


def sheets_of(path: Path, own: Mapping | None, encoding: str | None) -> list[Sheet]:
    mappings = [*([own] if own else []), *built_in()]
    sheets = open_sheets(path, standard().keys.union(*(mapping.keys for mapping in mappings)), encoding)
    if not sheets:
        raise InputError(f"{path.name} is empty. Download or export it again.")
    return sheets


def shared_names(mapping: Mapping, sheet: Sheet) -> int:
    return len(mapping.keys & set(sheet.names))


def recognise(path: Path, own: Mapping | None, settings: DataSettings) -> tuple[list[tuple[Sheet, Mapping]], list[str]]:
    """The tables that hold loans, each with its mapping, and a note on each table that does not."""
    mappings = [*([own] if own else []), *built_in()]
    found, unknown = [], []
    for sheet in sheets_of(path, own, settings.encoding):
        try:
            found.append((sheet, _mapping_for(sheet, mappings, own, settings)))
        except UnknownLayoutError as error:
            unknown.append(error)
    if not found:
        raise max(unknown, key=lambda error: len(error.sheet.names))
    return found, [f"Not read: {error}" for error in unknown]


def _mapping_for(sheet: Sheet, mappings: list[Mapping], own: Mapping | None, settings: DataSettings) -> Mapping:
    if not sheet.header:  # a JSON reply on a day without listings
        return standard()
    if own and (listings := for_listings(own, sheet)):
        mappings = [listings, *mappings]
    for mapping in mappings:
        if fitted := _fitted(mapping, sheet, settings):
            return fitted
    if not standard().lacking(sheet, REQUIRED["listings"]) and (fitted := _fitted(standard(sheet), sheet, settings)):
        return fitted
    if own:
        raise UnknownLayoutError(_misfit(own, sheet, settings), sheet)
    closest = max([*mappings, standard()], key=lambda mapping: shared_names(mapping, sheet))
    lacking = ", ".join(map(quoted, closest.lacking(sheet, REQUIRED[closest.kind])))
    if lacking and shared_names(closest, sheet) >= ALIKE:
        raise InputError(
            f"{sheet.name} looks like {closest.platform} but lacks {lacking}. Export it with every column or, if they "
            "have other names, draft a mapping with `lendfolio inspect FILE --draft mapping.yaml`."
            f"{_fault_of_dates(closest, sheet, settings)}"
        )
    raise UnknownLayoutError(
        f"{sheet.name} is in no layout that Lendfolio knows. `lendfolio inspect` drafts a mapping for it: "
        "complete that and pass it with --mapping.",
        sheet,
    )


def _fault_of_dates(mapping: Mapping, sheet: Sheet, settings: DataSettings) -> str:
    """Such as bare years, for which a mapping would be drafted in vain."""
    sources = mapping.sources(sheet)
    columns = [key(sources[name][0].column) for name in ("issue_date", "listed_date", "closed_date") if name in sources]
    cells = Cells(sheet, settings, (), columns, mapping.usual_date_order)
    try:
        for batch in islice(sheet.batches(columns), 1) if columns else ():
            for column in columns:
                cells.dates(batch.cells[column])
    except InputError as error:
        return f"\n{error}"
    return ""


def _fitted(mapping: Mapping, sheet: Sheet, settings: DataSettings) -> Mapping | None:
    """The mapping, if it fits. That of a book also fits the same lender's listings, which have no outcomes."""
    found = mapping.sources(sheet)
    outcomes = {name for name in found if name in AFTER_LISTING - {"snapshot_date"}}
    if mapping.kind == "book" and not outcomes and mapping not in built_in():
        mapping = mapping.model_copy(update={"kind": "listings"})
    if mapping.lacking(sheet, REQUIRED[mapping.kind]) or (mapping.kind == "listings" and outcomes & {"status", "paid"}):
        return None
    if _lacking(mapping, sheet):
        raise InputError(_misfit(mapping, sheet, settings))
    return mapping


def _lacking(mapping: Mapping, sheet: Sheet) -> list[str]:
    """Every column that the mapping cannot do without and the sheet does not have."""
    if mapping.optional_columns:
        return mapping.lacking(sheet, REQUIRED[mapping.kind])
    # A misspelt `paid` would otherwise be replaced by an assumption, and a misspelt feature by nothing.
    needless = _LISTINGS_ONLY if mapping.kind == "book" else _BOOK_ONLY
    sources = [source for found in mapping.sources(sheet).values() for source in found]
    named = [*mapping.features, *(name for source in sources for name in (*source.names, *source.conditions))]
    expected = [name for name in mapping.columns if name not in needless]
    absent = [name for name in named if key(name) not in sheet.names]
    return list(dict.fromkeys(mapping.lacking(sheet, expected) + absent))


def _misfit(mapping: Mapping, sheet: Sheet, settings: DataSettings) -> str:
    if not (lacking := _lacking(mapping, sheet)):
        return f"{sheet.name} has outcomes, but the mapping is one of listings. Remove `kind: listings` from it."
    remedy = "Correct one or the other"
    if not mapping.lacking(sheet, REQUIRED[mapping.kind]):
        remedy = "Correct the mapping, or set `optional_columns: true` in it"
    given = mapping.sources(sheet) if mapping.optional_columns else mapping.columns
    more = ""
    if mapping.kind == "book":
        more = "".join(f" Also {need}." for need in how_to_date(given, settings.snapshot_date))
        if assumptions := unstated(mapping, given):
            more += f" If any loan defaulted, also {'; and '.join(map(how_to_state, assumptions))}."
    return f"{sheet.name} lacks {', '.join(map(quoted, lacking))}, which the mapping names. {remedy}.{more}"


_BOOK_ONLY = {*AFTER_LISTING, "issue_date", "listed_date"}
_LISTINGS_ONLY = {"available", "expiry_date", "review_status", "activity_date"}
