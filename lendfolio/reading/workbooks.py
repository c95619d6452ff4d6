"""The tables on a workbook's visible tabs."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from xml.parsers.expat import ExpatError

import fastexcel
import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading import limits
from lendfolio.reading.extents import Extent, ods_extents, xlsx_extents
from lendfolio.reading.sheet import HEADER_SEARCH_ROWS, Sheet, header_score, in_memory, quoted

ERRORS = {  # by the name that fastexcel reports
    "NA": "#N/A",
    "Ref": "#REF!",
    "Div0": "#DIV/0!",
    "Value": "#VALUE!",
    "Name": "#NAME?",
    "Num": "#NUM!",
    "Null": "#NULL!",
}
UNCALCULATED = "#FORMULA WITHOUT A SAVED RESULT!"


def workbook_sheets(path: Path, known: Collection[str], is_zip: bool) -> list[Sheet]:
    extents = _checked_extents(path) if is_zip else None
    grids = {}
    with limits.intact(path.name, fastexcel.FastExcelError):
        workbook = fastexcel.read_excel(path)
        for name in workbook.sheet_names if extents is None else extents:
            tab = _loaded(workbook, name, path)
            if tab.visible == "visible" and tab.height:
                if extents is None:  # an old workbook takes several bytes for each cell that is filled
                    limits.check_span(path.name, tab.height * tab.width, path.stat().st_size // 6, quoted(name))
                grids[name] = _grid(tab, extents[name] if extents else Extent())
    if not grids:
        raise InputError(f"{path.name} is empty, or only hidden tabs hold anything. Unhide them, or export it again.")
    sheets = []
    for name, grid in grids.items():
        scores = [header_score(row, known) for row in grid.head(HEADER_SEARCH_ROWS).rows()]
        at = scores.index(max(scores))
        header = [cell or "" for cell in grid.row(at)]
        sheet = in_memory(path.name if len(grids) == 1 else f"{path.name}/{name}", header, grid.slice(at + 1), at + 2)
        sheets.append(replace(sheet, rows_above=at))
    return sheets


def _checked_extents(path: Path) -> dict[str, Extent]:
    with limits.intact(path.name, ExpatError, KeyError, ValueError), zipfile.ZipFile(path) as workbook:
        members = {name.lower() for name in workbook.namelist()}
        if not members & {"xl/workbook.xml", "content.xml"}:
            raise InputError(f"{path.name} is an Office file, but no xlsx workbook. Save its table as xlsx or CSV.")
        extents = xlsx_extents(workbook) if "xl/workbook.xml" in members else ods_extents(workbook)
    if extents:
        name, widest = max(extents.items(), key=lambda tab: tab[1].span - tab[1].filled)
        span, filled = sum(tab.span for tab in extents.values()), sum(tab.filled for tab in extents.values())
        limits.check_span(path.name, span, filled, f"{quoted(name)}, such as {widest.farthest_cell}")
        limits.check_cells(path.name, max(tab.span for tab in extents.values()), limits.WORKBOOK_CELLS)
    return extents


def _loaded(workbook: fastexcel.ExcelReader, name: str, path: Path) -> fastexcel.ExcelSheet:
    try:
        return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    except fastexcel.CalamineError as error:
        if newer_error := re.search(r"cell error value '(.*)'", str(error)):
            raise InputError(
                f"{path.name}: tab {quoted(name)} has a cell that shows {quoted(newer_error[1])}. Mend or clear it."
            ) from None
        raise


def _grid(tab: fastexcel.ExcelSheet, extent: Extent) -> pl.DataFrame:
    """With errors, and currencies that differ within a column, as the text that they show.

    The library gives an error as a blank, and a blank has a meaning.
    """
    cells, errors = tab.to_arrow_with_errors()
    grid = pl.DataFrame(cells)
    texts: dict[int, dict[int, str]] = defaultdict(dict)
    left = tab.selected_columns[0].absolute_index
    currencies = Counter(column for column, _ in extent.money)
    for (column, sign), rows in extent.money.items():
        if currencies[column] > 1 and left < column <= left + grid.width:
            numbers = grid.to_series(column - 1 - left).to_list()
            filled = (row - 1 for row in rows if row <= grid.height and numbers[row - 1])
            texts[column - 1 - left] |= {at: f"{numbers[at]} {sign}" for at in filled}
    for row, column in extent.uncalculated:
        if row <= grid.height and left < column <= left + grid.width:
            texts[column - 1 - left][row - 1] = UNCALCULATED
    for error in errors.errors if errors else ():
        row, column = error.offset_position
        kind = re.search(r"Error\((\w+)\)", error.detail)
        texts[column][row] = ERRORS.get(kind[1] if kind else "", "#ERROR!")
    return grid.with_columns(
        grid.to_series(column).scatter(list(by_row), list(by_row.values()))
        for column, by_row in texts.items()
        if by_row
    )
