"""Carries a book's mapping over to listings that have a built-in layout of their own."""

from lendfolio.loans.features import FEATURES
from lendfolio.reading.mapping import AFTER_LISTING, REQUIRED, Mapping, Source, book_of, built_in, platform_mapping
from lendfolio.reading.sheet import Sheet, key

# Only a platform's own download has these, so its terms are written the platform's way, whatever became of the book.
MARKS = ("expiry_date", "review_status", "activity_date")
CONTRACT = (*REQUIRED["listings"], "issue_date", "installment", "requested_amount")


def for_listings(own: Mapping, sheet: Sheet) -> Mapping | None:
    """The built-in layout that the sheet has, with the features and the changes of `own`. None if it has none."""
    if own.kind != "book" or own.sources(sheet).keys() & (AFTER_LISTING - {"snapshot_date"}):
        return None
    for layout in built_in():
        found = layout.sources(sheet)
        if layout.kind == "listings" and not layout.lacking(sheet, REQUIRED["listings"]):
            is_download = bool(found.keys() & MARKS or sheet.taken_on)
            if is_download or own.written.get("extends") == book_of(layout.written["extends"]):
                return _blended(own, layout, sheet, is_download)
    return None


def _blended(own: Mapping, layout: Mapping, sheet: Sheet, is_download: bool) -> Mapping:
    inherited = platform_mapping(own.written["extends"]).columns if "extends" in own.written else {}
    dropped = (inherited.keys() - own.columns.keys()) & {*FEATURES, "first_credit_date"}
    changed = {name: own.columns[name] for name in own.sources(sheet) if own.columns.get(name) != inherited.get(name)}
    if is_download:
        book = platform_mapping(book_of(layout.written["extends"])).columns
        # Such as `empLength`, which the API gives in months and the book in years.
        respelt = {name: sources for name, sources in layout.columns.items() if sources != book.get(name)}
        changed = {
            name: sources
            for name, sources in changed.items()
            if name not in CONTRACT and not _columns_of(sources) & _columns_of(respelt.get(name, ()))
        }
    columns = {name: sources for name, sources in layout.columns.items() if name not in dropped} | changed
    kept = ["features", "confirmed_features", *([] if is_download else ["date_order", "decimal_mark"])]
    return layout.model_copy(update={"columns": columns} | {name: getattr(own, name) for name in kept})


def _columns_of(sources: tuple[Source, ...]) -> set[str]:
    return {key(source.column) for source in sources}
