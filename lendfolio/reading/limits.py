"""What no real loan file comes near. Input past these is refused before it can fill the memory."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lendfolio.errors import InputError

LINE_BYTES = 2**20
COLUMNS = 2_000
CELLS = 2_000_000_000  # of a Parquet file, whose size says little about its content
WORKBOOK_CELLS = 100_000_000  # from A1 to the last cell in use
SPARSENESS = 20  # cells that a workbook may span for each that is filled
ALWAYS_ALLOWED_CELLS = 1_000_000
UNPACKED_BYTES = 8 * 2**30
UNSTREAMED_BYTES = 2**30  # workbooks and JSON are held in memory whole
EXPANSION = 200  # loan files unpack to between 5 and 20 times their size
ALWAYS_ALLOWED_BYTES = 64 * 2**20


def check_size(path: Path, unpacked: int, limit: int = UNPACKED_BYTES) -> None:
    if unpacked > limit:
        raise InputError(f"{path.name} holds more than the limit of {limit / 2**30:g} GB. Split it into several files.")
    if unpacked > max(ALWAYS_ALLOWED_BYTES, EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path.name} unpacks to more than the limit of {EXPANSION} times its size. "
            "If you trust it, unpack it yourself and give the plain file."
        )


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise InputError(f"{name} has {count:,} columns, and the limit is {COLUMNS:,}. Export fewer.")


def check_lines(name: str, block: bytes) -> None:
    start = 0
    while len(block) - start > LINE_BYTES:
        start = block.rfind(b"\n", start, start + LINE_BYTES) + 1
        if not start:
            raise InputError(f"{name} has a line longer than the limit of 1 MB. Give a table with one row to a line.")


def check_span(name: str, span: int, filled: int, tab: str) -> None:
    if span > max(ALWAYS_ALLOWED_CELLS, SPARSENESS * filled):
        raise InputError(
            f"{name} spans {span:,} cells, nearly all empty. Remove stray cells far from the table in tab {tab}, "
            "or copy the table to a new workbook."
        )


@contextmanager
def intact(name: str, *faults: type[Exception]) -> Iterator[None]:
    """Turns an archive's faults, and these, into a refusal."""
    faults = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, *faults)
    try:
        yield
    except faults as error:
        cause = str(error).partition("\n")[0][:60]
        raise InputError(f"{name} is cut off or damaged: {cause!r}. Download or export it again.") from None


def check_cells(name: str, count: int, limit: int = CELLS) -> None:
    if count > limit:
        raise InputError(f"{name} spans more than the limit of {limit:,} cells. Remove stray cells, or split it.")
