"""Reading the user's files."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lendfolio.errors import ChangingInputError
from lendfolio.reading.summary import Summary, rows_kept
from lendfolio.validation import own_failures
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
        raise ChangingInputError(f"data/raw/{kind} changed while it was being read. Run again once it is copied.")


def log_accounts(summary: Summary, noun: str) -> None:
    dated = f" Snapshot date {summary['snapshot_date']}." if summary["snapshot_date"] else ""
    log.info(
        f"{summary['rows_read']:,} rows read = {rows_kept(summary):,} {noun} kept + "
        f"{summary['rows_quarantined']:,} quarantined + {summary['lines_skipped']:,} skipped.{dated}"
    )
    for note in [*summary["notes"], *own_failures(summary.get("checks", ()))]:
        log.info(note)
