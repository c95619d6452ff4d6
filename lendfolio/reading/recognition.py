"""Chooses the mapping that fits each table of a file."""

from pathlib import Path

from lendfolio.errors import InputError
from lendfolio.reading.containers import open_sheets
from lendfolio.reading.mapping import AFTER_LISTING, REQUIRED, Mapping, built_in, standard
from lendfolio.reading.sheet import Sheet, key, quoted


class UnknownLayoutError(InputError):
    """No mapping fits. It carries the table, so that one can be drafted."""

    def __init__(self, message: str, sheet: Sheet) -> None:
        super().__init__(message)
        self.sheet = sheet


def recognise(path: Path, own: Mapping | None, encoding: str | None) -> tuple[list[tuple[Sheet, Mapping]], list[str]]:
    """The tables that hold loans, each with its mapping, and a note on each table that does not."""
    mappings = [*([own] if own else []), *built_in()]
    sheets = open_sheets(path, standard().keys.union(*(mapping.keys for mapping in mappings)), encoding)
    if not sheets:
        raise InputError(f"{path.name} is empty. Download or export it again.")
    found, unknown = [], []
    for sheet in sheets:
        try:
            found.append((sheet, _mapping_for(sheet, mappings, own)))
        except UnknownLayoutError as error:
            unknown.append(error)
    if not found:
        raise max(unknown, key=lambda error: len(error.sheet.names))
    return found, [f"Not read: {error}" for error in unknown]


def _mapping_for(sheet: Sheet, mappings: list[Mapping], own: Mapping | None) -> Mapping:
    if not sheet.header:  # a JSON reply on a day without listings
        return standard()
    for mapping in mappings:
        if fitted := _fitted(mapping, sheet):
            return fitted
    if not standard().lacking(sheet, REQUIRED["listings"]) and (fitted := _fitted(standard(sheet), sheet)):
        return fitted
    closest = own or max([*mappings, standard()], key=lambda mapping: len(mapping.keys & set(sheet.names)))
    lacking = ", ".join(map(quoted, closest.lacking(sheet, REQUIRED["book" if closest.kind == "book" else "listings"])))
    if own:
        raise UnknownLayoutError(
            f"{sheet.name} lacks {lacking}, which the mapping names. Correct one or the other.", sheet
        )
    if lacking and len(closest.keys & set(sheet.names)) >= 12:
        raise InputError(
            f"{sheet.name} looks like {closest.platform} but lacks {lacking}. Export it with every column."
        )
    raise UnknownLayoutError(
        f"{sheet.name} is in no layout that Lendfolio knows. `lendfolio inspect` drafts a mapping for it: "
        "complete that and pass it with --mapping.",
        sheet,
    )


def _fitted(mapping: Mapping, sheet: Sheet) -> Mapping | None:
    """The mapping, if it fits. That of a book also fits the same lender's listings, which have no outcomes."""
    found = mapping.sources(sheet)
    outcomes = {name for name in found if name in AFTER_LISTING - {"snapshot_date"}}
    if mapping.kind == "book" and not outcomes and mapping not in built_in():
        mapping = mapping.model_copy(update={"kind": "listings"})
    if mapping.lacking(sheet, REQUIRED[mapping.kind]) or (mapping.kind == "listings" and outcomes & {"status", "paid"}):
        return None
    if not mapping.optional_columns:
        # A misspelt `paid` would otherwise be replaced by an assumption, and a misspelt feature by nothing.
        expected = [name for name in mapping.columns if mapping.kind == "book" or name not in _BOOK_ONLY]
        expected = [name for name in expected if mapping.kind == "listings" or name not in _LISTINGS_ONLY]
        named = [*mapping.features, *(name for field in found for source in found[field] for name in source.names)]
        if lacking := mapping.lacking(sheet, expected) + [name for name in named if key(name) not in sheet.names]:
            raise InputError(
                f"{sheet.name} lacks {', '.join(map(quoted, lacking))}, which the mapping names. "
                "Correct the mapping, or set `optional_columns: true` in it."
            )
    return mapping


_BOOK_ONLY = {*AFTER_LISTING, "issue_date", "listed_date"}
_LISTINGS_ONLY = {"available", "expiry_date", "review_status", "activity_date"}
