"""What `lendfolio inspect` found, in words."""

import polars as pl

from lendfolio.loans.features import FEATURES
from lendfolio.loans.schema import EXTRA_PREFIX
from lendfolio.reading import Inspection
from lendfolio.reading.summary import rows_kept

SHOWN_ROWS = 20


def describe_inspection(found: Inspection) -> list[str]:
    summary, refused = found.summary, found.quarantine

    def rows(title: str, entries: list[tuple[str, int | None, str]], count: int, more: str) -> list[str]:
        lines = [title] if entries else []
        for name, row, reason in entries[:SHOWN_ROWS]:
            place = ", ".join(
                filter(None, [name if len(summary["files"]) > 1 else None, f"row {row}" if row else None])
            )
            lines.append(f"  {place}: {reason}" if place else f"  {reason}")
        return [*lines, f"  ... {count:,} in all; {more}"] if len(entries) > SHOWN_ROWS else lines

    noun = summary["kind"] if summary["kind"] in ("bids", "listings") else "loans"
    lines = [
        f"{file['file']}: {file['platform']}, {file['kind']}"
        + (f", snapshot date {file['snapshot_date']}" if file["snapshot_date"] else "")
        for file in summary["files"]
    ]
    lines.append(
        f"{summary['rows_read']:,} rows read = {rows_kept(summary):,} {noun} kept"
        f" + {summary['rows_quarantined']:,} rows quarantined + {summary['lines_skipped']:,} lines skipped"
    )
    if noun != "bids" and found.table.height:
        lines += _describe_loans(found.table)
    lines += [
        f"Tape of {tape['snapshot_date']}: {tape['new']:,} new, {tape['closed']:,} closed, "
        f"{tape['reopened']:,} reopened, {tape['vanished']:,} vanished"
        for tape in summary.get("tapes", ())
    ]
    first = refused.head(SHOWN_ROWS + 1).select("source_file", "source_row", "reason").rows()
    skipped = [(line["file"], line["row"], line["reason"]) for line in summary["skipped"]]
    lines += rows("Quarantined:", first, refused.height, "--quarantine writes every one")
    lines += rows("Skipped:", skipped, summary["lines_skipped"], "--json lists more")
    return lines + [f"Note: {note}" for note in summary["notes"]]


def _describe_loans(loans: pl.DataFrame) -> list[str]:
    features = [name for name in loans.columns if name in FEATURES or name.startswith(EXTRA_PREFIX)]
    statuses = loans["status"].value_counts().sort("count", "status", descending=True).rows()
    return [
        "Statuses: " + ", ".join(f"{count:,} {status}" for status, count in statuses),
        *([f"Dates:    {_span(loans['issue_date'], '')}"] if loans["issue_date"].count() else []),
        f"Amounts:  {_span(loans['amount'], ',.0f')}",
        f"Rates:    {_span(loans['interest_rate'], '.2%')}",
        f"Terms:    {_span(loans['term_months'], '')} months",
        "Features: " + ", ".join(name for name in features if loans[name].count()),
    ]


def _span(values: pl.Series, form: str) -> str:
    return f"{format(values.min(), form)} to {format(values.max(), form)}"
