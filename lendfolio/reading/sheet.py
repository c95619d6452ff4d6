"""A table as a file holds it: a header and cells that are not typed yet."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading import limits

HEADER_SEARCH_ROWS = 50
ROW_NOTES = pl.Schema({"source_row": pl.Int64, "reason": pl.String})
TOTAL_WORDS = (
    r"((grand|sub|sous)[ -]?)?(total(s|e|es|t)?|totaal|sum)( g[eé]n[eé]rale?| geral)?|eindtotaal|somme|somm?a|summ?a"
    r"|(gesamt|zwischen|end)?(summe|ergebnis)|(ins)?gesamt|gesamtbetrag|i alt|yhteensä|kokku|kopā|(iš )?viso"
    r"|razem|łącznie|ogółem|celkem|spolu|összesen|ukupno|skupaj|(genel )?toplam|σύνολο|итого?|всего|разом|всього|общо"
    r"|[合总總小][計计]|합계|총계|Σ|∑"
)
TOTAL = rf"(?i)^\s*({TOTAL_WORDS})"
# Added to each line of text as one more field, because polars pads short rows and trims long ones without a word.
END = "\x1e"


def as_written(cell: str) -> str:
    """Without the END that a line break inside quotes has gained too."""
    return re.sub(f".{END}\n", "\n", cell)


@lru_cache(2**12)
def key(name: str) -> str:
    """A column's name without what people change in it: `Loan Amnt`, `loan_amnt` and `loanAmnt` are one."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def quoted(text: object) -> str:
    """A user's text for a message: short, and with its control characters spelled out."""
    text = as_written(str(text))
    return repr(text if len(text) <= 60 else text[:57] + "...")


def header_score(row: Sequence[str | None], known: Collection[str]) -> tuple[int, int]:
    """The header is the first row with the most known names or, in an unknown file, the most different words."""
    names = {key(cell) for cell in row if cell}
    hits = sum(name in known for name in names)
    return hits if hits > 1 else 0, sum(name[:1].isalpha() for name in names)


class Batch(NamedTuple):
    cells: pl.DataFrame  # a column for each key asked for, `source_row`, and `ragged`
    skipped: pl.DataFrame  # ROW_NOTES


@dataclass
class Sheet:
    """Rows are numbered as a spreadsheet shows them, so a cell with line breaks in it does not count twice."""

    name: str
    header: list[str]
    # Given positions, yields frames of those columns, then `source_row`, then `ragged` (not as wide as the header).
    read: Callable[[list[int]], Iterator[pl.DataFrame]]
    rows_above: int = 0
    stores_numbers: bool = False  # so a point in them is a decimal point
    taken_on: str | None = None
    names: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        self.names = {key(name): name.strip() for name in self.header if key(name)}

    def batches(self, columns: Collection[str], number: str | None = None) -> Iterator[Batch]:
        """At least one batch, with the lines that are no records set aside. Records have a figure in `number`."""
        keys = [key(name) for name in self.header]
        for column in columns:
            if keys.count(column) > 1:
                twins = " and ".join(quoted(name) for name in self.header if key(name) == column)
                raise InputError(f"{self.name} has two columns named alike, {twins}. Rename or remove one.")
        positions = sorted({0, *map(keys.index, columns)})  # titles and totals stand in the first column
        names = [keys[position] if keys[position] in columns else "_first" for position in positions]
        above = [(row + 1, "above the header") for row in range(self.rows_above)]
        for frame in _one_ahead(self.read(positions)):
            frame.columns = [*names, "source_row", "ragged"]
            skipped = self._other_lines(frame, names, number or names[0])
            if not skipped.is_empty():
                frame = frame.filter(~pl.col("source_row").is_in(skipped["source_row"].implode()))
            yield Batch(frame, pl.concat([pl.DataFrame(above, ROW_NOTES, orient="row"), skipped]))
            above = []

    def _other_lines(self, frame: pl.DataFrame, names: list[str], number: str) -> pl.DataFrame:
        first = pl.col(names[0]).cast(pl.String)
        has_figure = pl.col(number).cast(pl.String).str.contains(r"\d").fill_null(False)
        suspects = frame.filter(pl.col("ragged") | ~has_figure | first.str.contains(TOTAL).fill_null(True))
        if suspects.is_empty():
            return ROW_NOTES.to_frame()
        cells = [pl.col(name).cast(pl.String).str.strip_chars().replace("-", "").fill_null("") for name in names]
        filled = pl.sum_horizontal(cell != "" for cell in cells)
        headings = pl.sum_horizontal(
            cell.str.to_lowercase().str.replace_all(r"[\W_]", "") == name
            for cell, name in zip(cells, names, strict=True)
        )
        sparse = filled * 2 <= len(names)
        # A column that is not read may hold borrowers' names, and Suma or Soma is one.
        only_label = first.str.contains(TOTAL + r"\s*:?\s*$")
        if names[0] == "_first":
            only_label &= sparse | first.str.contains(r"(?i)tota|sum\b")
        is_total = only_label | (first.str.contains(TOTAL + r"[\s:]") & sparse)
        # A row written with another separator also fills one cell, but with many figures.
        is_prose = cells[0].str.contains(r"\pL.*\s|^\D+$") & (first.str.count_matches(r"\d+") <= 6)
        reason = (
            pl.when(filled == 0)
            .then(pl.lit("empty"))
            .when(is_total)
            .then(pl.lit("a total"))
            .when((filled == 1) & is_prose & (pl.col("ragged") | (len(names) > 4)))
            .then(pl.lit("a title or a note"))
            .when(headings * 2 > len(names))
            .then(pl.lit("the header again"))
        )
        return suspects.select("source_row", reason=reason).drop_nulls()


def _one_ahead(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Reads the next frame while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            coming = reader.submit(next, frames, None)
            yield frame


def in_memory(name: str, header: list[str], cells: pl.DataFrame, first_row: int) -> Sheet:
    limits.check_columns(name, len(header))
    return Sheet(name, header, lambda at: iter([numbered(cells[:, at], first_row)]), stores_numbers=True)


def frame_of(records: list[dict[str, Any]], names: list[str]) -> pl.DataFrame:
    def column(name: str) -> list[str | None]:
        return [None if (value := record.get(name)) is None else str(value) for record in records]

    return pl.DataFrame([pl.Series(str(at), column(name), pl.String) for at, name in enumerate(names)])


def numbered(cells: pl.DataFrame, first_row: int, ragged: pl.Series | bool = False) -> pl.DataFrame:
    rows = pl.int_range(first_row, first_row + cells.height, eager=True)
    flags = ragged if isinstance(ragged, pl.Series) else pl.repeat(ragged, cells.height, eager=True)
    return cells.hstack([rows.alias("source_row"), flags.alias("ragged")])
