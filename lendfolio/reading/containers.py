"""Finds the tables in a file by its content, whatever its name: text, JSON, XML, Parquet, a workbook or an archive."""

import gzip
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, cast

import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading import limits
from lendfolio.reading.decoding import Decoder
from lendfolio.reading.delimited import delimited_sheet
from lendfolio.reading.json_records import json_sheet
from lendfolio.reading.limits import intact
from lendfolio.reading.sheet import Sheet, frame_of, numbered, quoted

BLOCK_BYTES = 16 * 2**20
HEAD_BYTES = 2 * limits.LINE_BYTES
XML_BLOCK_BYTES = 2**17
BATCH_ROWS = 50_000
NO_TABLE = r"(?i)(^|/)\.[^/]*$|\.(pdf|docx?|md|html?|png|jpe?g)$"  # what an archive holds beside its tables


def open_sheets(path: Path, known: Collection[str], encoding: str | None = None) -> list[Sheet]:
    """`known` holds the keys of column names that mark a header."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    limits.check_size(path, path.stat().st_size)
    with path.open("rb") as file:
        magic = file.read(4)
    with intact(path.name):
        if magic == b"PAR1":
            return [_parquet(path)]
        if magic == b"\xd0\xcf\x11\xe0":
            return _workbook(path, known, is_zip=False)
        if magic[:2] == b"\x1f\x8b":
            return [_Text(path, path.name, lambda: cast(IO[bytes], gzip.GzipFile(path)), encoding).sheet(known)]
        if magic == b"PK\x03\x04":
            return _archive(path, known, encoding)
        return [_Text(path, path.name, lambda: path.open("rb"), encoding).sheet(known)]


def _archive(path: Path, known: Collection[str], encoding: str | None) -> list[Sheet]:
    with zipfile.ZipFile(path) as archive:
        members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    unpacked = sum(member.file_size for member in members.values())
    if "[Content_Types].xml" in members or "content.xml" in members:
        limits.check_size(path, unpacked, limits.UNSTREAMED_BYTES)
        return _workbook(path, known, is_zip=True)
    limits.check_size(path, unpacked)
    if any(member.flag_bits & 1 for member in members.values()):
        raise InputError(f"{path.name} is locked with a password. Unpack it and give the files in it.")

    def text(member: str) -> _Text:
        if member.lower().endswith((".xlsx", ".xls", ".parquet", ".zip")):
            raise InputError(f"{path.name} holds {quoted(member)}, which is not text. Unpack it and give the files.")

        def unpack() -> IO[bytes]:
            file = zipfile.ZipFile(path).open(member)  # noqa: SIM115 (the caller closes it)
            return cast(IO[bytes], gzip.GzipFile(fileobj=file)) if member.lower().endswith(".gz") else file

        return _Text(path, f"{path.name}/{member}", unpack, encoding)

    tables = sorted(name for name in members if not re.search(NO_TABLE, name))
    return [text(name).sheet(known) for name in tables]


def _parquet(path: Path) -> Sheet:
    import pyarrow as pa
    from pyarrow import parquet

    with intact(path.name, pa.ArrowException, OSError):
        file = parquet.ParquetFile(path, pre_buffer=False)
    header = file.schema_arrow.names
    limits.check_columns(path.name, len(header))
    limits.check_cells(path.name, file.metadata.num_rows * len(header))

    def read(positions: list[int]) -> Iterator[pl.DataFrame]:
        row, names = 1, [header[position] for position in positions]
        with intact(path.name, pa.ArrowException, OSError, pl.exceptions.PolarsError):
            batches = parquet.ParquetFile(path, pre_buffer=False).iter_batches(BATCH_ROWS, columns=names)
            for batch in batches if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
                cells = pl.DataFrame(batch).select(pl.selectors.by_name(names))
                yield numbered(cells.cast({~pl.selectors.by_dtype(pl.Float64): pl.String}), row)
                row += cells.height

    return Sheet(path.name, header, read, stores_numbers=True)


def _workbook(path: Path, known: Collection[str], is_zip: bool) -> list[Sheet]:
    from lendfolio.reading.workbooks import workbook_sheets

    return workbook_sheets(path, known, is_zip)


class _Text:
    def __init__(self, path: Path, name: str, opener: Callable[[], IO[bytes]], encoding: str | None) -> None:
        self.path, self.name, self.open = path, name, opener
        self.decoder = Decoder(name, encoding)

    def sheet(self, known: Collection[str]) -> Sheet:
        head = next(self.blocks(HEAD_BYTES), b"")
        self.decoder.check_text(head)
        start = head.lstrip()[:20]
        if not start:
            raise InputError(f"{self.name} is empty. Download or export it again.")
        if start.startswith((b"{", b"[{", b"[]", b"[\n", b"[ ")):
            return self._json(known)
        if start.startswith(b"<"):
            return self._xml()
        return delimited_sheet(self.name, head, lambda: self.blocks(BLOCK_BYTES), known)

    def blocks(self, size: int) -> Iterator[bytes]:
        """As UTF-8 with Unix line ends and no byte-order mark, each ending with a line where lines are in the limit."""
        with intact(self.name), self.open() as file:
            total = 0
            for block in self.decoder.blocks(file, size):
                block = block if total else block.removeprefix(b"\xef\xbb\xbf")
                total += len(block)
                limits.check_size(self.path, total)
                yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block

    def _json(self, known: Collection[str]) -> Sheet:
        content = bytearray()
        for block in self.blocks(BLOCK_BYTES):
            content += block
            limits.check_size(self.path, len(content), limits.UNSTREAMED_BYTES)
        return json_sheet(self.name, content, known)

    def _xml(self) -> Sheet:
        from lendfolio.reading.xml_bids import xml_bids

        sample = islice(xml_bids(self.name, self.blocks(XML_BLOCK_BYTES)), 1_000)
        tags = list({tag: None for bid in sample for tag in bid})
        if not tags:
            raise InputError(f"{self.name} is XML or a web page, and holds no <Bid> elements. Export a table.")

        def read(positions: list[int]) -> Iterator[pl.DataFrame]:
            row, bids = 1, xml_bids(self.name, self.blocks(XML_BLOCK_BYTES))
            while batch := list(islice(bids, BATCH_ROWS)):
                yield numbered(frame_of(batch, [tags[position] for position in positions]), row)
                row += len(batch)

        return Sheet(self.name, [tag.rpartition("}")[2] for tag in tags], read, stores_numbers=True)
