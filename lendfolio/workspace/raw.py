"""Reading the user's files."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lendfolio.errors import InputError
from lendfolio.files import write_csv
from lendfolio.reading import Reading, check_quarantine, validate
from lendfolio.reading.summary import Summary, rows_kept
from lendfolio.workspace import Workspace

log = logging.getLogger(__name__)


@contextmanager
def steady_inputs(workspace: Workspace, kind: str) -> Iterator[list[Path]]:
    """DVC hashes a stage's inputs when it ends, so a file that changed meanwhile would pass for read."""

    def state() -> list[tuple[Path, int, int]]:
        return [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in workspace.inputs(kind)]

    before = state()
    yield workspace.inputs(kind)
    if state() != before:
        raise InputError(f"data/raw/{kind} changed while it was being read. Run again when the copy has finished.")


def validated(workspace: Workspace, reading: Reading) -> Reading:
    """If too many rows are refused, they are written out before the run stops."""
    settings, path = workspace.params.data, workspace.reports / "quarantine.csv"
    reading = validate(reading, settings.model_copy(update={"max_quarantined_share": 1}))
    try:
        check_quarantine(reading.quarantine, reading.summary["files"], settings)
    except InputError as error:
        write_csv(reading.quarantine, path)
        raise InputError(f"{error} Every refused row is listed in {path.relative_to(workspace.root)}.") from None
    return reading


def log_accounts(summary: Summary, noun: str) -> None:
    dated = f" Snapshot date {summary['snapshot_date']}." if summary["snapshot_date"] else ""
    log.info(
        f"{summary['rows_read']:,} rows read = {rows_kept(summary):,} {noun} kept + "
        f"{summary['rows_quarantined']:,} quarantined + {summary['lines_skipped']:,} skipped.{dated}"
    )
    for note in summary["notes"]:
        log.info(note)
