"""Applies a mapping to a sheet: a lender's cells become typed standard columns."""

import hashlib
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from lendfolio.loans.schema import EXTRA_PREFIX, STATUSES
from lendfolio.reading import spelling
from lendfolio.reading.arrears import with_bands
from lendfolio.reading.cells import Cells, Typed, identifiers
from lendfolio.reading.mapping import AFTER_LISTING, FIELDS, STANDARD, WORKING, Mapping, Source, extra_name, kind_of
from lendfolio.reading.sheet import Batch, Sheet, key, quoted
from lendfolio.settings.data import DataSettings

GENERATED_ID = "auto-"
# What tells loans apart when they have no ids. All of it is known at listing, and no later tape changes it.
FINGERPRINT = (
    *("issue_date", "amount", "term_months", "interest_rate", "grade", "purpose", "state"),
    *("annual_income", "debt_to_income", "revolving_balance"),
)
UPPER_CASE = ("grade", "sub_grade", "state")
EXPECTED = {  # by column, or else by kind
    "loan_id": "an intact id",
    "status": "a known status",
    "term_months": "a whole number of months",
    "category": "intact text (data.encoding names the file's encoding)",
    "date": "a date",
    "duration": "a length of time",
    "number": "a number",
    "share": "a share in the column's unit",
}


class Translated(NamedTuple):
    loans: pl.DataFrame  # with `source_row`, and `reason` where a row could not be read
    skipped: pl.DataFrame


class Translation:
    def __init__(self, sheet: Sheet, mapping: Mapping, settings: DataSettings) -> None:
        self.sheet, self.mapping = sheet, mapping
        self.sources = mapping.sources(sheet)
        self.kinds = {name: kind_of(name) for name in FIELDS}
        self.kinds |= {extra_name(column): kind for column, kind in mapping.features.items()}
        self.rate_column = key(self.sources["interest_rate"][0].column) if sheet.header else ""
        stated = {name: getattr(settings, name) or getattr(mapping, name) for name in ("date_order", "decimal_mark")}
        self.cells = Cells(
            sheet,
            settings.model_copy(update=stated),
            number_columns=self._columns("number", "share"),
            date_columns=self._columns("date"),
            usual_date_order=mapping.usual_date_order,
        )
        self.generates_ids: bool | None = None

    def batches(self) -> Iterator[Translated]:
        if not self.sheet.header:  # a JSON reply on a day without listings lacks no column
            loans = pl.DataFrame(schema={**FIELDS, "source_row": pl.Int64, "reason": pl.String})
            yield Translated(loans, loans.select("source_row", "reason"))
            return
        conditions = {key(name) for found in self.sources.values() for source in found for name in source.conditions}
        columns = sorted({*self._columns(*self.kinds.values()), *(conditions & self.sheet.names.keys())})
        yield from map(self._translate, self.sheet.batches(columns, self.rate_column))

    def _columns(self, *kinds: str) -> list[str]:
        sources = [source for name, found in self.sources.items() if self.kinds[name] in kinds for source in found]
        return sorted({key(name) for source in sources for name in source.names} & set(self.sheet.names))

    def _translate(self, batch: Batch) -> Translated:
        cells = batch.cells
        faults: dict[str, pl.Series] = {}
        # The rate goes first, because other shares may follow its unit.
        columns = {name: self._field(name, cells, faults) for name in dict.fromkeys(["interest_rate", *self.sources])}
        reason: pl.Expr = pl.when("ragged").then(pl.lit("the row has more or fewer cells than the header"))
        if faults:
            unreadable = pl.concat_str(faults.values(), separator="; ", ignore_nulls=True).replace("", None)
            reason = pl.coalesce(reason, unreadable)
        loans = cells.select("source_row", reason=reason).hstack(pl.DataFrame(columns))
        loans = loans.with_columns(
            pl.lit(None, dtype).alias(name) for name, dtype in {**STANDARD, **WORKING}.items() if name not in columns
        )
        if self.mapping.kind == "listings":
            loans = loans.with_columns(
                *(pl.lit(None, FIELDS[name]).alias(name) for name in AFTER_LISTING - {"status", "snapshot_date"}),
                status=pl.lit("listed"),
            )
        elif self.mapping.days_late:
            statuses = cells[key(self.sources["status"][0].column)]
            loans = with_bands(loans, statuses, self.mapping.days_late, self.cells)
        unfunded = pl.col("status").eq_missing("never_funded")
        skipped = loans.filter(unfunded).select("source_row", reason=pl.lit("never funded"))
        loans = loans.filter(~unfunded) if skipped.height else loans
        return Translated(self._with_ids(loans, cells), pl.concat([batch.skipped, skipped]))

    def _field(
        self, name: str, cells: pl.DataFrame, faults: dict[str, pl.Series], sources: list[Source] | None = None
    ) -> pl.Series:
        """From the first of its sources that has a value. What is wrong with a source's cells is put in `faults`."""

        def read(column: str, source: Source) -> pl.Series:
            text = self._applicable(cells, key(column), source)
            values, unreadable = self._typed(name, text, source)
            if unreadable is not None and unreadable.any():
                rows = unreadable.arg_true()
                start, end = self.sheet.names[text.name], EXPECTED.get(name) or EXPECTED[self.kinds[name]]
                said = [f"{start} {quoted(cell)} is not {end}" for cell in text.gather(rows)]
                faults[text.name] = pl.repeat(None, len(text), dtype=pl.String, eager=True).scatter(rows, said)
            return values

        result = None
        for source in sources or self.sources[name]:
            if result is not None and not result.has_nulls():
                break
            values = read(source.column, source)
            if source.zero_needs:
                values = self._without_bare_zeros(values, cells, key(source.zero_needs))
            for sign, columns in ((1, source.plus), (-1, source.minus)):
                for column in columns:
                    if key(column) in self.sheet.names:
                        values = (values + sign * read(column, source).fill_null(0)).round(6)
            if source.times != 1:
                values = (values * source.times).round(12) + 0.0
            if source.at_least is not None:
                values = values.clip(source.at_least)
            result = values if result is None else result.zip_with(result.is_not_null(), values)
        assert result is not None
        return result.cast(FIELDS.get(name, result.dtype), strict=False)

    def _applicable(self, cells: pl.DataFrame, column: str, source: Source) -> pl.Series:
        """A column's cells, blank in the rows that the source is not for."""
        text = cells[column]
        for name, values in source.unless.items():
            if key(name) in cells.columns:
                words = self.cells.converted(cells[key(name)], "unless", spelling.category, pl.String).values
                text = text.set(words.is_in(list(map(spelling.category, values))).fill_null(False), None)
        return text

    def _without_bare_zeros(self, values: pl.Series, cells: pl.DataFrame, witness: str) -> pl.Series:
        is_bare = (values == 0).fill_null(False)
        if witness in cells.columns and is_bare.any():
            is_bare &= ~(self.cells.numbers(cells[witness]).readable > 0).fill_null(False)
        return values.set(is_bare, None)

    def _typed(self, name: str, cells: pl.Series, source: Source) -> Typed:
        kind = self.kinds[name]
        if name == "loan_id":
            return identifiers(cells)
        if name == "status":
            return self._statuses(cells)
        if kind == "category":
            return self.cells.converted(cells, name, _category_of(source, name in UPPER_CASE), pl.String)
        if kind == "date":
            return self.cells.dates(
                cells, source.date_format, source.days_since, year_will_do=name == "first_credit_date"
            )
        if kind == "share":
            return self.cells.shares(cells, source.unit, self.rate_column, source.times)  # type: ignore[arg-type]
        if kind == "number":
            return self.cells.numbers(cells)
        in_years = name == "employment_years"
        months, unreadable = self.cells.months(
            cells, {"years": 12, "months": 1}.get(source.unit or "", 12 if in_years else 1)
        )
        if name == "term_months" and source.times == 1:
            broken = ((months - months.round()).abs() > 0.05).fill_null(False)
            return Typed(months.round(), broken if unreadable is None else unreadable | broken)
        return Typed(months // 12 if in_years else months, unreadable)

    def _statuses(self, cells: pl.Series) -> Typed:
        meanings = {key(text): status for status, texts in self.mapping.statuses.items() for text in texts}
        meanings = {status: status for status in STATUSES} | meanings  # type: ignore[assignment]

        def meaning(text: str) -> str:
            if found := meanings.get(key(spelling.category(text))):
                return found
            raise ValueError(text)

        return self.cells.converted(cells, "status", meaning, pl.String)

    def _with_ids(self, loans: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
        if self.generates_ids is None and loans.height:
            self.generates_ids = loans["loan_id"].null_count() * 2 > loans.height
        if not self.generates_ids:
            return loans
        known = [name for name in loans.columns if name in FINGERPRINT or name.startswith(EXTRA_PREFIX)]
        parts = [pl.lit(f"{name}=") + pl.col(name).cast(pl.String) for name in sorted(known)]
        fingerprint = pl.concat_str(parts, separator="|", ignore_nulls=True).cast(pl.Binary)
        texts = self._unconditional(loans, cells).select(fingerprint).to_series()
        digests = pl.Series([hashlib.blake2b(text, digest_size=8).hexdigest() for text in texts], dtype=pl.String)
        return loans.with_columns(pl.col("loan_id").fill_null(GENERATED_ID + digests))

    def _unconditional(self, loans: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
        """Without the sources for some rows only, so that a loan has one id in layouts with and without them."""
        cells = cells.filter(pl.col("source_row").is_in(loans["source_row"].implode()))
        return loans.with_columns(
            self._field(name, cells, {}, [source for source in sources if not source.unless]).alias(name)
            for name, sources in self.sources.items()
            if name in FINGERPRINT and any(source.unless for source in sources)
        )


def _category_of(source: Source, upper_case: bool) -> Callable[[str], str]:
    renamed = {spelling.category(text): spelling.category(meaning) for text, meaning in source.values.items()}

    def category(text: str) -> str:
        if "\ufffd" in text:
            raise ValueError(text)
        value = spelling.category(re.sub(r"^'(?=[-+=@])", "", text))
        value = source.prefix + renamed.get(value, value)
        return value.upper() if upper_case else value

    return category
