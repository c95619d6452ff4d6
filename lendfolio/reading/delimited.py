"""Delimited text, a block at a time.

polars reads the blocks. Python's slower reader takes over where the quoting is too loose for it.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading import limits
from lendfolio.reading.sheet import END, HEADER_SEARCH_ROWS, TOTAL, Sheet, header_score, numbered

SEPARATORS = ",;\t|"
LOOSE_BATCH_ROWS = 20_000
BLOCK_CELLS = 100_000_000


def delimited_sheet(name: str, head: bytes, blocks: Callable[[], Iterator[bytes]], known: Collection[str]) -> Sheet:
    """`blocks` gives the file as UTF-8 with Unix line ends, and `head` is its start."""
    limits.check_lines(name, head)
    candidates = []
    for separator in SEPARATORS:
        rows, lines_read = [], []
        reader = _records([head], separator)
        try:
            for row in islice(reader, HEADER_SEARCH_ROWS):
                rows.append(row)
                lines_read.append(reader.line_num)
        except csv.Error:
            pass  # a wrong separator leaves quotes open; with the right one, reading the rows says what is wrong
        for at, row in enumerate(rows):
            candidates.append((header_score(row, known), -at, separator, rows, lines_read[at]))
    if not candidates or not max(candidates)[0][1]:
        raise InputError(f"{name} has no header. Give a table whose first rows name its columns.")
    _, negated, separator, rows, header_lines = max(candidates, key=lambda candidate: candidate[:2])
    header, below = rows[-negated], rows[1 - negated :]
    limits.check_columns(name, len(header))
    layout = _Layout(name, blocks, separator, _width(header, below), header_lines, 2 - negated)
    return Sheet(name, header[: layout.width], layout.read, rows_above=-negated)


def _width(header: list[str], rows: list[list[str]]) -> int:
    """The header's, unless only the header or only the rows end with a separator."""
    named = max(at for at, name in enumerate(header) if name.strip()) + 1
    widths = Counter(len(row) for row in rows if len(row) >= named and not any(row[named:]))
    usual, count = widths.most_common(1)[0] if widths else (0, 0)
    return usual if count > 1 and count * 2 > len(rows) else len(header)


def _records(blocks: Iterable[bytes], separator: str) -> "csv._reader":  # type: ignore[name-defined]
    lines = (line.decode(errors="replace") for block in blocks for line in io.BytesIO(block))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@dataclass
class _Layout:
    name: str
    blocks: Callable[[], Iterator[bytes]]
    separator: str
    width: int
    header_lines: int
    first_row: int

    def read(self, positions: list[int]) -> Iterator[pl.DataFrame]:
        row, blocks, rest = self.first_row, self._whole_lines(), b""
        for block in blocks:
            block = rest + block
            end = _end_of_records(block)
            frame = self._quickly(block[:end], positions, row) if end or not block else None
            if frame is None:
                yield from self._loosely(chain([block], blocks), positions, row)
                return
            rest, row = block[end:], row + frame.height
            yield frame
        if rest:
            yield from self._loosely([rest], positions, row)

    def _whole_lines(self) -> Iterator[bytes]:
        for number, block in enumerate(self.blocks()):
            limits.check_lines(self.name, block)
            if number == 0:
                *above, block = block.split(b"\n", self.header_lines)
                block = block if len(above) == self.header_lines else b""
            yield block

    def _quickly(self, block: bytes, positions: list[int], row: int) -> pl.DataFrame | None:
        marked = block.replace(b"\n", f"{self.separator}{END}\n".encode())
        if (len(marked) - len(block)) // 2 * len(positions) > BLOCK_CELLS:
            raise InputError(f"{self.name} is mostly empty lines, past the limit. Export the table again.")
        try:
            frame = pl.read_csv(
                marked,
                has_header=False,
                separator=self.separator,
                schema={str(position): pl.String for position in range(self.width + 1)},
                columns=[*positions, self.width],
                encoding="utf8" if marked.isascii() else "utf8-lossy",
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
                raise_if_empty=False,
            )
        except pl.exceptions.PolarsError:
            return None
        ragged = frame.drop_in_place(str(self.width)).ne_missing(END)
        if frame.height and frame.select(pl.any_horizontal(pl.all().head(100).str.starts_with(' "').any())).item():
            return None  # a space after each separator hides the quotes from polars
        if ragged.any():
            frame = frame.select(pl.all().replace(END, None))
        return numbered(frame.rechunk(), row, ragged)

    def _loosely(self, blocks: Iterable[bytes], positions: list[int], row: int) -> Iterator[pl.DataFrame]:
        schema = {str(position): pl.String for position in positions}
        records = self._checked(blocks, row)
        while True:
            rows = [
                (*(cells[at] if at < len(cells) else None for at in positions), len(cells) != self.width)
                for cells in islice(records, LOOSE_BATCH_ROWS)
            ]
            frame = pl.DataFrame(rows, {**schema, "ragged": pl.Boolean}, orient="row")
            yield numbered(frame.drop("ragged"), row, frame["ragged"])
            if len(rows) < LOOSE_BATCH_ROWS:
                return
            row += len(rows)

    def _checked(self, blocks: Iterable[bytes], row: int) -> Iterator[list[str]]:
        """The records, unless the file stops in the middle of one."""
        ends_line = True

        def watched() -> Iterator[bytes]:
            nonlocal ends_line
            for block in blocks:
                ends_line = block.endswith(b"\n")
                yield block
            yield f"{END}{self.separator}".encode()  # a record of its own, unless a quote is still open

        last: list[str] = []
        try:
            for cells in _records(watched(), self.separator):
                if cells == [END, ""]:
                    is_note = len(last) == 1 and re.search(rf"{TOTAL}\b|\S\s+\S|^\W+$", last[0])
                    if ends_line or is_note or len(last) >= self.width:
                        return
                    break
                yield (last := cells)
                row += 1
        except csv.Error:
            raise InputError(
                f"{self.name}, row {row}: a quote is never closed, or a cell is past the limit. Mend that row."
            ) from None
        raise InputError(f"{self.name} is cut off in row {row - 1}, or a quote there is not closed. Export it again.")


def _end_of_records(block: bytes) -> int:
    """Where the last line that does not end inside quotes ends, or 0."""
    end = block.rfind(b"\n") + 1
    pieces = np.array_split(np.frombuffer(block, np.uint8, end), 32)  # small enough to stay in the cache
    quotes = sum(int(np.count_nonzero(piece == ord('"'))) for piece in pieces)
    while quotes % 2:
        start = block.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - block.count(b'"', start, end), start
    return end
