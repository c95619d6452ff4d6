"""Types a sheet's columns. A decimal mark, a date order or a unit is decided once and holds for the whole file."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import polars as pl

from lendfolio.errors import InputError
from lendfolio.files import restored
from lendfolio.reading import spelling
from lendfolio.reading.currencies import Currencies
from lendfolio.reading.dates import BARE_YEAR, check_form, proven_order, stated_form
from lendfolio.reading.sheet import Sheet, quoted
from lendfolio.settings.data import DataSettings, DateOrder, DecimalMark, RateUnit

SAMPLE_CELLS = 2_000
REMEMBERED_TEXTS = 2_000
ENOUGH_CELLS = 5  # to tell small percentages from fractions
SLIP = 10  # times off the usual rate; one in the wrong unit is about a hundred times off


class Typed(NamedTuple):
    values: pl.Series
    unreadable: pl.Series | None = None  # a mask, or None if every cell was read

    @property
    def readable(self) -> pl.Series:
        return self.values if self.unreadable is None else self.values.set(self.unreadable, None)


class Vocabulary:
    """Converts each distinct text once. A column repeats a few dates or categories, and so do its later batches."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._texts, self._values = pl.Enum([]), pl.Series()
        self._refused: list[str] = []

    def typed(self, cells: pl.Series, convert: Callable[[str], Any], dtype: type[pl.DataType]) -> Typed:
        if self._values.len() > REMEMBERED_TEXTS:
            self._forget()
        cells = cells.cast(pl.String)
        places = cells.cast(self._texts, strict=False)
        if places.null_count() > cells.null_count():
            new = cells.filter(places.is_null()).unique().drop_nulls()
            meanings = pl.Series([self._converted(text, convert) for text in new.to_list()], dtype=dtype)
            self._values = pl.concat([self._values.cast(dtype), meanings], rechunk=True)
            self._texts = pl.Enum(pl.concat([self._texts.categories, new]))
            places = cells.cast(self._texts)
        values = self._values.cast(dtype).gather(places.to_physical()).alias(cells.name)
        return Typed(values, cells.is_in(self._refused).fill_null(False) if self._refused else None)

    def _converted(self, text: str, convert: Callable[[str], Any]) -> Any:
        clean = spelling.plain(text).lower()
        try:
            if re.match(spelling.ERROR, clean):
                raise ValueError(text)
            return None if clean in spelling.MISSING else convert(clean)
        except (ValueError, OverflowError):
            self._refused.append(text)
            return None


def by_value(cells: pl.Series, convert: Callable[[str], Any], dtype: type[pl.DataType]) -> Typed:
    return Vocabulary().typed(cells, convert, dtype)


def identifiers(cells: pl.Series) -> Typed:
    """Text as written, less the `.0` that a table of numbers adds. `1.2E+11` has lost its digits for good."""
    ids = cells.cast(pl.String)
    if ids.str.contains(r"^[0-9A-Za-z_-]+$").all():
        return Typed(ids)
    ids = pl.select(restored(pl.lit(ids).str.strip_chars().str.normalize("NFC")).replace("", None)).to_series()
    if ids.str.contains(r"^\d+\.0$").all():
        ids = ids.str.strip_suffix(".0")
    is_damaged = ids.str.contains(r"^\d(\.\d+)?[eE]\+\d+$|[\x00-\x1f\ufffd]") | ids.str.contains(spelling.ERROR)
    return Typed(ids, is_damaged.fill_null(False))


def holds_numbers(cells: pl.Series) -> bool:
    """In either decimal convention. Digits with a leading zero are a code, and an error cell shows nothing."""

    def number(text: str) -> float:
        if re.match(r"0\d", text):
            raise ValueError(text)
        try:
            return spelling.number(text, "point")
        except ValueError:
            return spelling.number(text, "comma")

    sample = cells.head(SAMPLE_CELLS).cast(pl.String)
    return by_value(sample.filter(~sample.str.contains(spelling.ERROR)), number, pl.Float64).unreadable is None


@dataclass
class Cells:
    """A column that cannot settle a question by itself follows the file's other `numbers` or `dates` columns."""

    sheet: Sheet
    settings: DataSettings
    number_columns: Collection[str]
    date_columns: Collection[str] = ()
    usual_date_order: DateOrder | None = None
    marks: dict[str, DecimalMark] = field(default_factory=dict)
    orders: dict[str, DateOrder] = field(default_factory=dict)
    units: dict[str, RateUnit] = field(default_factory=dict)
    usual_rate: float | None = None
    checked: set[tuple[Any, ...]] = field(default_factory=set)
    vocabularies: dict[tuple[Any, ...], Vocabulary] = field(default_factory=lambda: defaultdict(Vocabulary))

    def __post_init__(self) -> None:
        self.currencies = Currencies(self.sheet)

    def converted(self, cells: pl.Series, use: Any, convert: Callable[[str], Any], dtype: type[pl.DataType]) -> Typed:
        """`use` tells apart the conversions of a column that is read in more than one way."""
        return self.vocabularies[cells.name, use].typed(cells, convert, dtype)

    def numbers(self, cells: pl.Series) -> Typed:
        self.currencies.check_named()
        if cells.dtype == pl.Float64:
            values = cells.fill_nan(None)
            return Typed(values, values.is_infinite().fill_null(False))
        if cells.name not in self.marks:
            whole = cells.cast(pl.Int64, strict=False)
            if whole.null_count() == cells.null_count():
                return Typed(whole.cast(pl.Float64))
        mark = self._mark(cells)
        pointed = cells.str.replace_many({".": "?", ",": "."}) if mark == "comma" else cells
        values = pointed.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count() and math.isfinite(values.sum()):
            return Typed(values)
        is_plain = values.is_finite().fill_null(False)
        odd = by_value(cells.set(is_plain, None), lambda text: spelling.number(text, mark), pl.Float64)
        self.currencies.check_signs(cells.filter(odd.values.is_not_null()).unique(maintain_order=True))
        return Typed(values.zip_with(is_plain, odd.values), odd.unreadable)

    def months(self, cells: pl.Series, bare_unit: int) -> Typed:
        def convert(text: str) -> float:
            return spelling.months(
                text, self._mark(cells.cast(pl.String)) if {".", ","} & {*text} else "point", bare_unit
            )

        return self.converted(cells, bare_unit, convert, pl.Float64)

    def shares(self, cells: pl.Series, unit: RateUnit | None, rate_column: str, times: float = 1) -> Typed:
        """Fractions. A cell with a percent sign speaks for itself; the bare ones share one unit."""
        values, unreadable = self.numbers(cells)
        bare = ~cells.cast(pl.String).str.contains("%", literal=True).fill_null(False)
        if cells.name == rate_column and self.settings.rate_unit:
            unit = self.units[rate_column] = self.settings.rate_unit
        if cells.name not in self.units and (evidence := values.filter(bare & (values > 0))).len():
            self.units[cells.name] = (
                self._checked(unit, evidence * times) if unit else self._unit(evidence, rate_column)
            )
        decided = self.units.get(cells.name, unit)
        if decided == "percent":
            values = (values / 100).zip_with(bare, values)
        if cells.name == rate_column:
            stray = (self._in_the_other_unit(values * times, decided, bool(unit), times) & bare).fill_null(False)
            unreadable = stray if unreadable is None else unreadable | stray
        return Typed(values.round(12), unreadable)

    def _in_the_other_unit(self, rates: pl.Series, unit: RateUnit | None, is_stated: bool, times: float) -> pl.Series:
        """Such a rate is more likely a slip than a loan at 0.135% or at 1,350%."""
        if not is_stated and times == 1:
            return rates.is_between(0, 0.01, closed="none") if unit == "percent" else rates > 1
        # A stated unit vouches for rates near the border, such as 0.9 beside 1.2, but not for 0.125 beside 12.5.
        self.usual_rate = self.usual_rate or rates.filter(rates.is_between(0.01, 1)).quantile(0.5)
        if self.usual_rate:
            low, high = min(0.01, self.usual_rate / SLIP), max(1, self.usual_rate * SLIP)
        else:
            low, high = (0.005 if unit == "percent" else 0), 3
        could_be_fraction = unit == "percent" or times < 1
        return (rates.is_between(0, low, closed="none") & could_be_fraction) | (rates > high)

    def dates(
        self,
        cells: pl.Series,
        date_format: str | None = None,
        days_since: date | None = None,
        year_will_do: bool = False,
    ) -> Typed:
        """In the form that is stated, or else in any usual one. A bare year, if it will do, is its first day."""
        as_stated = stated_form(date_format, days_since)

        def convert(text: str) -> date:
            if BARE_YEAR.fullmatch(text) and date_format in (None, "%Y") and not days_since:
                if not year_will_do:
                    raise ValueError(text)
                return date(int(text[:4]), 1, 1)
            if as_stated:
                found = as_stated(text)
            else:
                numbers = spelling.day_and_month(text)
                found = spelling.day(text, self._order(cells, text) if numbers and numbers[0] != numbers[1] else None)
            if not 1900 < found.year < 2200:
                raise ValueError(text)
            return found

        use = ("date", date_format, days_since, year_will_do)
        typed = self.converted(cells, use, convert, pl.Date)
        filled = typed.values.is_not_null() | (False if typed.unreadable is None else typed.unreadable)
        if (cells.name, use) not in self.checked and filled.any():
            rows = filled.arg_true().head(SAMPLE_CELLS)
            texts = [spelling.plain(text) for text in cells.gather(rows).cast(pl.String)]
            stated = f"days_since: {days_since}" if days_since else date_format and f"date_format: {date_format!r}"
            check_form(self._column(cells), texts, typed.values.gather(rows).to_list(), stated, year_will_do)
            self.checked.add((cells.name, use))
        return typed

    def _column(self, cells: pl.Series) -> str:
        return f"{self.sheet.name}: column {quoted(self.sheet.names.get(cells.name, cells.name))}"

    def _columns(self, names: Collection[str]) -> Iterator[pl.Series]:
        """The text of these columns, batch by batch from the top of the file."""
        for batch in self.sheet.batches(names):
            yield pl.concat([batch.cells[name].cast(pl.String).unique() for name in names]).drop_nulls()

    def _mark(self, cells: pl.Series) -> DecimalMark:
        if cells.name in self.marks:
            return self.marks[cells.name]
        marked = cells.filter(cells.str.contains(r"[.,]\d"))
        if marked.is_empty():
            return "point"
        mark = self.settings.decimal_mark or _proven_mark(marked.head(SAMPLE_CELLS))
        if not self.sheet.stores_numbers or marked.str.contains(",").any():
            mark = mark or next(filter(None, map(_proven_mark, self._columns(self.number_columns))), None)
        elif not marked.str.contains(r"\.\d\d0$").any():  # a stored number drops its last zeros, so 5.000 was typed
            mark = "point"
        mark = mark or _mark_by_thousands(cells)
        if mark is None:
            raise self._undecided(cells, marked[0], "may hold decimals or thousands", "decimal_mark", "point or comma")
        self.marks[cells.name] = mark
        return mark

    def _unit(self, bare: pl.Series, rate_column: str) -> RateUnit:
        if bare.name == rate_column:
            typical = bare.quantile(0.5, "nearest") or 0
            if 0.6 < typical < 2:
                raise self._undecided(
                    bare, typical, "may be a percentage or a fraction", "rate_unit", "percent or fraction"
                )
            return "percent" if typical > 1 else "fraction"
        if (bare.quantile(0.75, "higher") or 0) > 2:
            return "percent"
        return "fraction" if bare.len() >= ENOUGH_CELLS else self.units.get(rate_column, "fraction")

    def _checked(self, unit: RateUnit, bare: pl.Series) -> RateUnit:
        """A workbook shows 13.5% but stores 0.135, which a mapping's `percent` would make 0.135%."""
        if unit == "percent" and bare.len() >= ENOUGH_CELLS and (bare.quantile(0.9, "lower") or 0) <= 1:
            raise InputError(
                f"{self.sheet.name}: the mapping reads column {quoted(self.sheet.names[bare.name])} in percent, but "
                f"{bare[0]:g} and the rest look like fractions. Give it `unit: fraction` in the mapping, or, if they "
                "are percentages, `unit: fraction, times: 0.01`."
            )
        return unit

    def _order(self, cells: pl.Series, example: str) -> DateOrder:
        if cells.name not in self.orders:
            order = (
                self.settings.date_order
                or self._proven_order(cells)
                or next(filter(None, map(self._proven_order, self._columns(self.date_columns))), None)
                or self.usual_date_order
            )
            if order is None:
                example = min(
                    text for text in cells.drop_nulls() if spelling.day_and_month(spelling.plain(text).lower())
                )
                raise self._undecided(
                    cells, example, "may be day or month first", "date_order", "day_first or month_first"
                )
            self.orders[cells.name] = order
        return self.orders[cells.name]

    def _proven_order(self, cells: pl.Series) -> DateOrder | None:
        return proven_order(self.sheet.name, cells.cast(pl.String).unique().drop_nulls())

    def _undecided(self, cells: pl.Series, example: object, doubt: str, setting: str, choices: str) -> InputError:
        return InputError(
            f"{self.sheet.name}: {quoted(example)} in column {quoted(self.sheet.names[cells.name])} {doubt}, and "
            f"nothing in the file decides it. Set data.{setting} (--{setting.replace('_', '-')}) to {choices}, "
            "or write the column plainly."
        )


def _proven_mark(cells: pl.Series) -> DecimalMark | None:
    votes = {mark: cells.str.contains(proof).sum() for mark, proof in spelling.PROVES_MARK.items()}
    return None if votes["point"] == votes["comma"] else max(votes, key=votes.__getitem__)


def _mark_by_thousands(cells: pl.Series) -> DecimalMark | None:
    """Three digits after a mark are thousands in `$1,025`, and in `12,500` beside `25`: neither pads nor trims."""
    grouped = cells.filter(cells.str.contains(r"[.,]\d{3}(\D|$)"))
    has_whole = cells.str.contains(r"^[^.,]*[1-9][^.,]*$").any()
    proofs = grouped.filter(grouped.str.contains(r"\p{Sc}") | (grouped.str.contains(r"\d0\s*$") & has_whole))
    commas = set(proofs.str.contains(",", literal=True))
    return None if len(commas) != 1 else "point" if commas.pop() else "comma"
