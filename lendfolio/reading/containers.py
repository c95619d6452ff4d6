"""Finds the tables in a file by its content, whatever its name: text, JSON, XML, Parquet, a workbook or an archive."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from lendfolio.errors import InputError, SettingsError
from lendfolio.reading import limits
from lendfolio.reading.delimited import delimited_sheet
from lendfolio.reading.sheet import HEADER_SEARCH_ROWS, Sheet, header_score, key, numbered, quoted

BLOCK_BYTES = 16 * 2**20
HEAD_BYTES = 2 * limits.LINE_BYTES
XML_BLOCK_BYTES = 2**17
BATCH_ROWS = 50_000
NO_TABLE = r"(?i)(^|/)\.[^/]*$|\.(pdf|docx?|md|html?|png|jpe?g)$"  # what an archive holds beside its tables
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]


def open_sheets(path: Path, known: Collection[str], encoding: str | None = None) -> list[Sheet]:
    """`known` holds the keys of column names that mark a header."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    limits.check_size(path, path.stat().st_size)
    with path.open("rb") as file:
        magic = file.read(4)
    with _intact(path.name):
        if magic == b"PAR1":
            return [_parquet(path)]
        if magic == b"\xd0\xcf\x11\xe0":
            return _workbook(path, known)
        if magic[:2] == b"\x1f\x8b":
            return [_Text(path, path.name, lambda: cast(IO[bytes], gzip.GzipFile(path)), encoding).sheet(known)]
        if magic == b"PK\x03\x04":
            return _archive(path, known, encoding)
        return [_Text(path, path.name, lambda: path.open("rb"), encoding).sheet(known)]


@contextmanager
def _intact(name: str, *faults: type[Exception]) -> Iterator[None]:
    faults = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, *faults)
    try:
        yield
    except faults as error:
        cause = quoted(str(error).partition("\n")[0])
        raise InputError(f"{name} is cut off or damaged: {cause}. Download or export it again.") from None


def _archive(path: Path, known: Collection[str], encoding: str | None) -> list[Sheet]:
    with zipfile.ZipFile(path) as archive:
        members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    unpacked = sum(member.file_size for member in members.values())
    if "[Content_Types].xml" in members or "content.xml" in members:
        limits.check_size(path, unpacked, limits.UNSTREAMED_BYTES)
        _check_extent(path)
        return _workbook(path, known)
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


def _check_extent(path: Path) -> None:
    """One stray cell far from the table makes the whole rectangle up to it take memory."""
    with zipfile.ZipFile(path) as workbook:
        for name in (name for name in workbook.namelist() if name.startswith("xl/worksheets/")):
            with workbook.open(name) as tab:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', tab.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                limits.check_cells(path.name, columns * int(corner[2]), limits.WORKBOOK_CELLS)


def _parquet(path: Path) -> Sheet:
    import pyarrow as pa
    from pyarrow import parquet

    with _intact(path.name, pa.ArrowException, OSError):
        file = parquet.ParquetFile(path, pre_buffer=False)
    header = file.schema_arrow.names
    limits.check_columns(path.name, len(header))
    limits.check_cells(path.name, file.metadata.num_rows * len(header))

    def read(positions: list[int]) -> Iterator[pl.DataFrame]:
        row, names = 1, [header[position] for position in positions]
        with _intact(path.name, pa.ArrowException, OSError, pl.exceptions.PolarsError):
            batches = parquet.ParquetFile(path, pre_buffer=False).iter_batches(BATCH_ROWS, columns=names)
            for batch in batches if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
                cells = pl.DataFrame(batch).select(pl.selectors.by_name(names))
                yield numbered(cells.cast({~pl.selectors.by_dtype(pl.Float64): pl.String}), row)
                row += cells.height

    return Sheet(path.name, header, read, stores_numbers=True)


def _workbook(path: Path, known: Collection[str]) -> list[Sheet]:
    import fastexcel

    with _intact(path.name, fastexcel.FastExcelError):
        workbook = fastexcel.read_excel(path)
        tabs = [
            workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in workbook.sheet_names
        ]
        grids = {tab.name: tab.to_polars() for tab in tabs if tab.height}
    sheets = []
    for tab, grid in grids.items():
        scores = [header_score(row, known) for row in grid.head(HEADER_SEARCH_ROWS).rows()]
        at = scores.index(max(scores))
        name = path.name if len(grids) == 1 else f"{path.name}/{tab}"
        header = [cell or "" for cell in grid.row(at)]
        sheets.append(replace(_in_memory(name, header, grid.slice(at + 1), at + 2), rows_above=at))
    return sheets


def _in_memory(name: str, header: list[str], cells: pl.DataFrame, first_row: int) -> Sheet:
    limits.check_columns(name, len(header))
    return Sheet(name, header, lambda at: iter([numbered(cells[:, at], first_row)]), stores_numbers=True)


@dataclass
class _Text:
    path: Path
    name: str
    open: Callable[[], IO[bytes]]
    encoding: str | None

    def sheet(self, known: Collection[str]) -> Sheet:
        self.encoding = self.encoding or self._detected_encoding()
        head = next(self.blocks(HEAD_BYTES), b"")
        start = head.lstrip()[:20]
        if not start:
            raise InputError(f"{self.name} is empty. Download or export it again.")
        if start.startswith((b"{", b"[{", b"[]", b"[\n", b"[ ")):
            return self._json()
        if start.startswith(b"<"):
            return self._xml()
        return delimited_sheet(self.name, head, lambda: self.blocks(BLOCK_BYTES), known)

    def blocks(self, size: int) -> Iterator[bytes]:
        """As UTF-8 with Unix line ends and no byte-order mark, each ending with a line where lines are in the limit."""
        with _intact(self.name, UnicodeError), self.open() as file:
            total = 0
            for block in self._recoded(file, size):
                block = block if total else block.removeprefix(b"\xef\xbb\xbf")
                total += len(block)
                limits.check_size(self.path, total)
                yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block

    def _recoded(self, file: IO[bytes], size: int) -> Iterator[bytes]:
        if self.encoding == "utf_8":
            while block := file.read(size):
                yield block + file.readline(HEAD_BYTES)
            return
        try:
            text = io.TextIOWrapper(file, self.encoding)
        except LookupError:
            raise SettingsError(f"{quoted(self.encoding)} is not an encoding. Name one such as cp1250.") from None
        with text:
            while characters := text.read(size):
                yield (characters + text.readline(HEAD_BYTES)).encode()

    def _detected_encoding(self) -> str:
        from charset_normalizer import from_bytes

        with self.open() as file:
            head = file.read(HEAD_BYTES).rstrip(bytes(range(128, 256)))  # not to end inside a character
        match = from_bytes(head, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False).best()
        if match is None:
            raise InputError(f"{self.name} is not text in a known encoding. Save it as UTF-8, or give --encoding.")
        return match.encoding

    def _json(self) -> Sheet:
        """A list of records, an object that holds one, or a record to a line."""
        content = bytearray()
        for block in self.blocks(BLOCK_BYTES):
            content += block
            limits.check_size(self.path, len(content), limits.UNSTREAMED_BYTES)
        with _intact(self.name, ValueError, RecursionError):
            text = content.decode().strip()
            decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
            document, end = decoder.raw_decode(text)
            if end < len(text):
                document = [decoder.decode(line) for line in text.split("\n") if line.strip()]
        envelope = {key(name): value for name, value in document.items()} if isinstance(document, dict) else {}
        lists = [value for value in (document, *envelope.values()) if isinstance(value, list)]
        records = envelope.get("loans", max(lists, key=len, default=[] if "asofdate" in envelope else None))
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            raise InputError(f"{self.name} is JSON, but holds no list of records. Give the platform's whole reply.")
        header = list({name: None for record in records for name in record})
        limits.check_columns(self.name, len(header))
        sheet = _in_memory(self.name, header, _frame(records, header), 1)
        return replace(sheet, taken_on=envelope.get("asofdate"))

    def _xml(self) -> Sheet:
        from lendfolio.reading.xml_bids import xml_bids

        sample = islice(xml_bids(self.name, self.blocks(XML_BLOCK_BYTES)), 1_000)
        tags = list({tag: None for bid in sample for tag in bid})
        if not tags:
            raise InputError(f"{self.name} is XML or a web page, and holds no <Bid> elements. Export a table.")

        def read(positions: list[int]) -> Iterator[pl.DataFrame]:
            row, bids = 1, xml_bids(self.name, self.blocks(XML_BLOCK_BYTES))
            while batch := list(islice(bids, BATCH_ROWS)):
                yield numbered(_frame(batch, [tags[position] for position in positions]), row)
                row += len(batch)

        return Sheet(self.name, [tag.rpartition("}")[2] for tag in tags], read, stores_numbers=True)


def _frame(records: list[dict[str, Any]], names: list[str]) -> pl.DataFrame:
    def column(name: str) -> list[str | None]:
        return [None if (value := record.get(name)) is None else str(value) for record in records]

    return pl.DataFrame([pl.Series(str(at), column(name), pl.String) for at, name in enumerate(names)])
