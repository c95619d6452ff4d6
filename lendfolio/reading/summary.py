"""The account of a reading: rows read = rows kept + rows quarantined + lines skipped."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import polars as pl

from lendfolio.validation import CheckResult

LISTED_LINES = 200  # skipped lines that a summary names; all are counted


class SkippedLine(TypedDict):
    file: str
    row: int | None  # None where one entry stands for many lines
    reason: str


class FileRead(TypedDict):
    file: str
    platform: str
    kind: str
    snapshot_date: str | None
    records: int
    has_payments: NotRequired[bool]  # of a book; if not, they are worked out from its schedules


class Changes(TypedDict):
    """How many loans differ from the tape before."""

    new: int
    closed: int
    reopened: int
    vanished: int


class Tape(Changes):
    snapshot_date: str
    file: str


class Summary(TypedDict):
    file: str
    platform: str
    kind: str  # book, listings or bids
    snapshot_date: str | None
    rows_read: int
    rows_quarantined: int
    lines_skipped: int
    skipped: list[SkippedLine]
    notes: list[str]
    files: list[FileRead]
    checks: NotRequired[list[CheckResult]]  # by Great Expectations

    # Of loans and listings. The changes are the newest tape's.
    loans_kept: NotRequired[int]
    tapes: NotRequired[list[Tape]]
    new: NotRequired[int]
    closed: NotRequired[int]
    reopened: NotRequired[int]
    vanished: NotRequired[int]

    # Of bids.
    bids_kept: NotRequired[int]
    stakes: NotRequired[int]
    loans: NotRequired[int]
    investors: NotRequired[int]


def rows_kept(summary: Summary) -> int:
    return summary["rows_read"] - summary["rows_quarantined"] - summary["lines_skipped"]


def summary_of(file: FileRead, quarantined: int, skipped: pl.DataFrame, notes: Sequence[str] = ()) -> Summary:
    """For one file. `skipped` has the `source_row` and the `reason` of each line that is no record."""
    lines = skipped.sort("source_row").head(LISTED_LINES).iter_rows()
    return {
        "file": file["file"],
        "platform": file["platform"],
        "kind": file["kind"],
        "snapshot_date": file["snapshot_date"],
        "rows_read": file["records"] + skipped.height,
        "rows_quarantined": quarantined,
        "lines_skipped": skipped.height,
        "skipped": [{"file": file["file"], "row": row, "reason": reason} for row, reason in lines],
        "notes": list(notes),
        "files": [file],
    }


def summed(summaries: Sequence[Summary]) -> Summary:
    """One summary for several files."""
    return {
        "file": ", ".join(dict.fromkeys(each["file"] for each in summaries)),
        "platform": ", ".join(dict.fromkeys(each["platform"] for each in summaries)),
        "kind": ", ".join(dict.fromkeys(each["kind"] for each in summaries)),
        "snapshot_date": max(filter(None, (each["snapshot_date"] for each in summaries)), default=None),
        "rows_read": sum(each["rows_read"] for each in summaries),
        "rows_quarantined": sum(each["rows_quarantined"] for each in summaries),
        "lines_skipped": sum(each["lines_skipped"] for each in summaries),
        "skipped": [line for each in summaries for line in each["skipped"]],
        "notes": list(dict.fromkeys(note for each in summaries for note in each["notes"])),
        "files": [file for each in summaries for file in each["files"]],
    }
