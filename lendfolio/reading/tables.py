"""Small tables that users write or edit, such as scores and holdings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading.cells import Cells, Typed, identifiers
from lendfolio.reading.containers import open_sheets
from lendfolio.reading.sheet import key, quoted
from lendfolio.reading.totals import totals_among
from lendfolio.settings.data import DataSettings


def read_table(
    path: Path,
    columns: Mapping[str, Any],
    optional: Mapping[str, Any] | None = None,
    settings: DataSettings | None = None,
) -> pl.DataFrame:
    """The named columns, each of the polars type given, and those of `optional` that the file has.

    Empty cells are null and `6%` is 0.06. Any cell that cannot be read is an InputError. Totals are left
    out, and the first text among `columns` is taken for the id that tells them from records.
    """
    path, settings, wanted = Path(path), settings or DataSettings(), {**columns, **(optional or {})}
    sheets = open_sheets(path, set(map(key, wanted)), settings.encoding)
    fitting = [sheet for sheet in sheets if all(key(name) in sheet.names for name in columns)]
    if len(fitting) > 1:
        raise InputError(f"{path.name} holds {len(fitting)} such tables. Save the one you mean as a file of its own.")
    if not fitting:
        missing = [name for name in columns if not any(key(name) in sheet.names for sheet in sheets[:1])]
        raise InputError(f"{path.name} lacks the column {', '.join(missing)}. It needs {', '.join(columns)}.")
    sheet = fitting[0]
    wanted = {name: dtype for name, dtype in wanted.items() if key(name) in sheet.names}
    numbers = [key(name) for name, dtype in wanted.items() if dtype.is_numeric()]
    reader = Cells(sheet, settings, numbers, [key(name) for name, dtype in wanted.items() if dtype == pl.Date])
    cells = pl.concat(batch.cells for batch in sheet.batches(list(map(key, wanted)), next(iter(numbers), None)))
    if cells["ragged"].any():
        row = cells.filter("ragged")["source_row"][0]
        raise InputError(f"{sheet.name}, line {row} has more or fewer cells than the header. Mend that line.")
    labels = [key(name) for name, dtype in columns.items() if dtype == pl.String]
    if labels and numbers:
        figures = pl.DataFrame({name: reader.numbers(cells[name]).readable for name in numbers})
        cells = cells.filter(~totals_among(sheet.name, cells["source_row"], cells[labels[0]], figures))

    table = []
    for name, dtype in wanted.items():
        text = cells[key(name)]
        (values, unreadable), expected = _typed(reader, text, dtype)
        if unreadable is not None and unreadable.any():
            at = unreadable.arg_true()[0]
            raise InputError(
                f"{sheet.name}, line {cells['source_row'][at]}: {name} {quoted(text[at])} is not {expected}. Mend it."
            )
        table.append(values.cast(dtype).alias(name))
    return pl.DataFrame(table)


def _typed(reader: Cells, cells: pl.Series, dtype: Any) -> tuple[Typed, str]:
    if dtype == pl.Date:
        return reader.dates(cells), "a date"
    if not dtype.is_numeric():
        return identifiers(cells), "intact text"
    values, unreadable = reader.numbers(cells)
    if dtype.is_float():
        return Typed(values, unreadable), "a number"
    broken = values.cast(dtype, strict=False).ne_missing(values)
    return Typed(values, broken if unreadable is None else unreadable | broken), "a whole number"
