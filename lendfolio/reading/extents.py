"""How far a workbook's tabs reach, measured before they are loaded, and what their cells would lose in loading.

A loaded tab takes memory for the whole rectangle up to its last cell, and the size that it declares may be wrong.
"""

import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from string import ascii_uppercase, digits
from typing import IO, Any
from xml.parsers import expat

from lendfolio.reading import limits
from lendfolio.reading.plain_tabs import plain_tab
from lendfolio.reading.spelling import CURRENCY

Attributes = dict[str, str]
BUILT_IN_FORMATS = dict.fromkeys(("5", "6", "7", "8", "42", "44"), "$")  # those with a currency


@dataclass
class Extent:
    """Rows and columns count from 1."""

    rows: int = 0
    columns: int = 0
    filled: int = 0
    farthest: tuple[int, int] = (0, 0)
    uncalculated: list[tuple[int, int]] = field(default_factory=list)  # formulas saved without their result
    # By column and by the currency that their format shows, the rows of numbers.
    money: dict[tuple[int, str], list[int]] = field(default_factory=lambda: defaultdict(list))

    @property
    def span(self) -> int:
        return self.rows * self.columns

    @property
    def farthest_cell(self) -> str:
        row, column = self.farthest
        letters = ""
        while column:
            column, letter = divmod(column - 1, 26)
            letters = ascii_uppercase[letter] + letters
        return f"{letters}{row}"

    def add(self, row: int, column: int, cells: int = 1) -> None:
        self.filled += cells
        if row > self.rows or column > self.columns:
            self.rows, self.columns = max(row, self.rows), max(column, self.columns)
            self.farthest = max(self.farthest, (row, column), key=lambda cell: cell[0] * cell[1])


def xlsx_extents(workbook: zipfile.ZipFile) -> dict[str, Extent]:
    """Of the tabs that are not hidden, by name."""
    targets = {link["Id"]: link["Target"] for link in _elements(workbook, "xl/_rels/workbook.xml.rels", "Relationship")}
    extents, currencies = {}, _currencies_by_style(workbook)
    for tab in _elements(workbook, "xl/workbook.xml", "sheet"):
        if tab.get("state", "visible") == "visible":
            target = targets[tab["id"]]
            member = posixpath.normpath(target if target.startswith("xl/") else posixpath.join("xl", target))
            extents[tab["name"]] = _xlsx_extent(workbook, member.lstrip("/"), currencies)
    return extents


def _xlsx_extent(workbook: zipfile.ZipFile, member: str, currencies: dict[str, str]) -> Extent:
    """Parsing takes several times as long as loading, so a tab is parsed only if it may be at fault."""
    if len(set(currencies.values())) < 2:
        with _opened(workbook, member) as file:
            tab = plain_tab(file)
        if tab:
            extent = Extent()
            extent.add(tab.last_row, _column_number(tab.last_column), tab.filled)
            if extent.span <= min(limits.SPARSENESS * extent.filled, limits.WORKBOOK_CELLS):
                return extent
    return _XlsxTab(currencies).measured(workbook, member)


def ods_extents(workbook: zipfile.ZipFile) -> dict[str, Extent]:
    extents: dict[str, Extent] = {}
    extent, row, column, repeats = Extent(), 0, 0, 1

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal extent, row, column, repeats
        if tag == "table:table":
            extent, row = extents.setdefault(attributes["table:name"], Extent()), 0
        elif tag == "table:table-row":
            repeats = int(attributes.get("table:number-rows-repeated", 1))
            row, column = row + repeats, 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if any(name.startswith("office:") for name in attributes):
                extent.add(row, column)

    _parse(workbook, "content.xml", expat.ParserCreate(), start)
    return extents


class _XlsxTab:
    """A row or a cell that does not state its place follows the one before."""

    def __init__(self, currencies: dict[str, str]) -> None:
        self.currencies = currencies
        self.extent, self.parser = Extent(), expat.ParserCreate()
        self.row, self.column, self.style = 0, 0, ""
        self.cell: Attributes = {}

    def measured(self, workbook: zipfile.ZipFile, member: str) -> Extent:
        _parse(workbook, member, self.parser, self._start)
        return self.extent

    def _start(self, tag: str, attributes: Attributes) -> None:
        tag = _local(tag)
        if tag == "c":
            self.cell, self.parser.CharacterDataHandler = attributes, None
            self.style = attributes.get("s", "0") if attributes.get("t", "n") == "n" else ""
            if place := attributes.get("r"):
                letters = place.rstrip(digits)
                self.row, self.column = int(place[len(letters) :]), _column_number(letters)
            else:
                self.column += 1
        elif tag in ("v", "is"):
            self.extent.add(self.row, self.column)
            if self.style in self.currencies:
                self.extent.money[self.column, self.currencies[self.style]].append(self.row)
            if self.extent.uncalculated[-1:] == [(self.row, self.column)]:
                self.parser.CharacterDataHandler = self._has_result
        elif tag == "row":
            self.row, self.column, self.cell = int(attributes.get("r", self.row + 1)), 0, {}
        elif tag == "f" and self.cell and self.cell.get("t") != "str":  # a text's result may well be empty
            self.extent.uncalculated.append((self.row, self.column))
            self.cell = {}

    def _has_result(self, text: str) -> None:
        if text.strip():
            self.extent.uncalculated.pop()
            self.parser.CharacterDataHandler = None


def _currencies_by_style(workbook: zipfile.ZipFile) -> dict[str, str]:
    formats, styles = dict(BUILT_IN_FORMATS), list[str]()

    def start(tag: str, attributes: Attributes) -> None:
        if _local(tag) == "numFmt" and not styles:  # later ones belong to conditional formats
            formats[attributes["numFmtId"]] = attributes["formatCode"]
        elif _local(tag) == "cellXfs":
            styles.clear()
        elif _local(tag) == "xf":
            styles.append(attributes.get("numFmtId", "0"))

    if "xl/styles.xml" in workbook.namelist():
        _parse(workbook, "xl/styles.xml", expat.ParserCreate(), start)
    signs = {str(style): _currency_in(formats.get(number, "")) for style, number in enumerate(styles)}
    return {style: sign for style, sign in signs.items() if sign}


def _currency_in(number_format: str) -> str:
    """`[$€-407]` is a euro sign and a locale, `[$-409]` only a locale, and `_€` a space as wide as the sign."""
    if named := re.search(r"\[\$([^-\]]+)", number_format):
        return named[1].lower()
    written = re.search(CURRENCY, re.sub(r"\[.*?\]|_.|[\\\"]", "", number_format).lower())
    return written[0] if written else ""


def _elements(workbook: zipfile.ZipFile, member: str, wanted: str) -> list[Attributes]:
    found = []

    def start(tag: str, attributes: Attributes) -> None:
        if _local(tag) == wanted:
            found.append({_local(name): value for name, value in attributes.items()})

    _parse(workbook, member, expat.ParserCreate(), start)
    return found


def _parse(workbook: zipfile.ZipFile, member: str, parser: Any, start: Callable[[str, Attributes], None]) -> None:
    def refuse_doctype(*_: object) -> None:
        raise ValueError("it has a DOCTYPE, whose entities are never expanded")

    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, refuse_doctype
    with _opened(workbook, member) as file:
        while block := file.read(2**20):
            parser.Parse(block, False)
        parser.Parse(b"", True)


def _opened(workbook: zipfile.ZipFile, member: str) -> IO[bytes]:
    return workbook.open({name.lower(): name for name in workbook.namelist()}[member.lower()])


@lru_cache(2**8)
def _local(name: str) -> str:
    return name.rpartition(":")[2]


@lru_cache(2**12)
def _column_number(letters: str) -> int:
    if not 0 < len(letters) <= 3:
        raise ValueError("a cell has no valid place")
    return sum((ascii_uppercase.index(letter) + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1]))
