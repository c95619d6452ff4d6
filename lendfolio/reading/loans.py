"""From files to loans."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from lendfolio.errors import InputError, SettingsError
from lendfolio.reading.arrears import spread_over_bands, with_unmarked_arrears, within_bands
from lendfolio.reading.endings import Endings
from lendfolio.reading.gaps import unfilled_columns
from lendfolio.reading.installments import with_contract_installments
from lendfolio.reading.mapping import load_mapping
from lendfolio.reading.needs import check_needs
from lendfolio.reading.outcomes import completed
from lendfolio.reading.recognition import recognise
from lendfolio.reading.result import QUARANTINE, Reading, accepted, in_order, split, too_many_refused
from lendfolio.reading.summary import FileRead, summary_of, summed
from lendfolio.reading.survey import Survey
from lendfolio.reading.tapes import merge
from lendfolio.reading.translation import Translated, Translation
from lendfolio.settings.data import DataSettings
from lendfolio.validation import RULES, Checks


def read_loans(
    path: Path | Sequence[Path], mapping: Path | None = None, settings: DataSettings | None = None
) -> Reading:
    """One book or listings file. Bad rows are quarantined; unless all are bad, their share is the caller's to judge."""
    settings = settings or DataSettings()
    reading = apply_rules(ingest([path] if isinstance(path, str | Path) else path, mapping, settings))
    if reading.loans.is_empty() and reading.quarantine.height:
        raise too_many_refused(reading.quarantine, reading.quarantine.height, settings)
    return merge(reading, settings)


def read_book(
    paths: Iterable[Path],
    mapping: Path | None = None,
    settings: DataSettings | None = None,
    checks: Checks | None = None,
) -> Reading:
    """`ingest`, then `validate`."""
    return validate(ingest(paths, mapping, settings), settings, checks)


def validate(reading: Reading, settings: DataSettings | None = None, checks: Checks | None = None) -> Reading:
    """Quarantine the bad rows, stop if they are too many, and merge the tapes.

    The user's expectations come after the merge, so they see each loan once, and no listing that has been superseded.
    """
    settings, checks = settings or DataSettings(), checks or Checks()
    reading = apply_rules(reading, checks)
    accepted(reading.quarantine, reading.summary, checks, settings)
    reading = merge(reading, settings)
    faults = checks.broken_expectations(reading.loans.drop("source_file", "source_row"))
    reading = reading.changed(*split(reading.loans, faults))
    return replace(reading, summary=accepted(reading.quarantine, reading.summary, checks, settings))


def ingest(paths: Iterable[Path], mapping: Path | None = None, settings: DataSettings | None = None) -> Reading:
    """Every row of every file, typed. Rows with unreadable cells are quarantined; the rules are not yet applied."""
    tables = _tables(paths, mapping, settings or DataSettings(), hold=True)
    _settle(tables)
    readings = [table.reading(table.batches(release=True)) for table in tables]
    loans = in_order(pl.concat([reading.loans for reading in readings], how="diagonal_relaxed"))
    summary = summed([reading.summary for reading in readings])
    return Reading(loans, pl.concat(reading.quarantine for reading in readings), summary).changed(loans)


def stream_loans(
    path: Path, mapping: Path | None = None, settings: DataSettings | None = None, rows: int = 50_000
) -> Iterator[Reading]:
    """The rows of `read_loans`, at most `rows` at a time and in at least one batch. Each summary counts its batch.

    A file that holds several tables or tapes comes as one batch, because they can only be merged whole.
    """
    tables = _tables([path], mapping, settings or DataSettings(), hold=False)
    if len(tables) > 1 or len(tables[0].survey.stated_dates) > 1:
        yield read_loans(path, mapping, settings)
        return
    _settle(tables)
    for loans, skipped in tables[0].batches():
        for start in range(0, max(loans.height, 1), rows):
            batch = Translated(loans.slice(start, rows), skipped.clear() if start else skipped)
            yield apply_rules(tables[0].reading([batch]))


def apply_rules(reading: Reading, checks: Checks | None = None) -> Reading:
    """Quarantine the loans that break a rule."""
    faults = (checks or Checks()).broken_rules(reading.loans, RULES)
    return reading.changed(*split(reading.loans, faults)) if faults.height else reading


class _Table:
    """One sheet on its way to loans. Unless it is to `hold` its rows, it reads the file again for each pass."""

    def __init__(self, translation: Translation, settings: DataSettings, notes: list[str], hold: bool) -> None:
        self.translation, self.settings, self.notes = translation, settings, notes
        self.name, self.mapping = translation.sheet.name, translation.mapping
        self.held = list(translation.batches()) if hold else []
        self.survey = Survey(translation, (batch.loans for batch in self.batches()))
        self.kind, self.snapshot = self.survey.kind, self.survey.snapshot_date()
        self.repeats = self.survey.repeats(batch.loans for batch in self.batches())

    def batches(self, release: bool = False) -> Iterator[Translated]:
        if not self.held:
            yield from self.translation.batches()
        for at in range(len(self.held)):
            yield self.held.pop(0) if release else self.held[at]

    def conclude(self) -> None:
        """Once the snapshot date is settled."""
        self.given = set(self.translation.sources)
        self.endings: Endings | None = None
        if "odd_installments" not in self.settings.accept:
            self.survey.installments.check(self.name)
        if self.translation.generates_ids:
            self.notes.append(f"{self.name} has no ids, so they are made from what was known at listing.")
        if self.kind == "book":
            if self.survey.has_blank_payments:
                self.given -= unfilled_columns((batch.loans for batch in self.batches()), self.snapshot)
            batches = (batch.loans for batch in self.batches())
            self.notes += check_needs(self.translation, self.given, batches, self.snapshot is not None)
        if not self.survey.readable_rows:
            return
        if self.kind == "book":
            if "paid" not in self.given:
                self.endings = Endings.of((self._dated(batch.loans) for batch in self.batches()), self.mapping.assume)
        elif not self.snapshot:
            self.notes.append(f"{self.name} has no dates, so neither its age nor credit histories can be worked out.")
            self.given.discard("first_credit_date")

    def reading(self, batches: Iterable[Translated]) -> Reading:
        loans, quarantine, skipped = map(pl.concat, zip(*map(self._sorted_out, batches), strict=True))
        file = FileRead(
            file=self.name,
            platform=self.mapping.platform,
            kind=self.kind,
            snapshot_date=self.snapshot.isoformat() if self.snapshot else None,
            records=loans.height + quarantine.height,
            has_payments="paid" in self.given,
        )
        return Reading(loans, quarantine, summary_of(file, quarantine.height, skipped, self.notes)).changed(loans)

    def _sorted_out(self, batch: Translated) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """A batch's finished loans, its quarantine and its skipped lines."""
        loans, skipped = self._without_repeats(*batch)
        loans = self._dated(loans).with_columns(source_file=pl.lit(self.name))
        quarantine = loans.select(list(QUARANTINE)).drop_nulls("reason")
        loans = loans.filter(pl.col("reason").is_null()) if quarantine.height else loans
        loans = with_unmarked_arrears(loans, self.survey.late_before() if "last_payment_date" in self.given else None)
        if "last_payment_date" in self.given:
            loans = within_bands(loans, self.survey.paying_date())
        loans = with_contract_installments(spread_over_bands(loans, self.mapping.assume.months_to_charge_off))
        return in_order(completed(loans, self.given, self.mapping.assume, self.endings)), quarantine, skipped

    def _dated(self, loans: pl.DataFrame) -> pl.DataFrame:
        snapshot = pl.lit(self.snapshot, pl.Date)
        is_stray = pl.col("snapshot_date").dt.month_start() > snapshot
        stray = pl.when(is_stray).then(pl.lit("the snapshot date is after that of the rest of the file"))
        # A row that is only days ahead would pass for a newer tape.
        day = pl.min_horizontal("snapshot_date", snapshot)
        return loans.with_columns(snapshot_date=day, reason=pl.coalesce("reason", stray))

    def _without_repeats(self, loans: pl.DataFrame, skipped: pl.DataFrame) -> Translated:
        if self.repeats.is_empty():
            return Translated(loans, skipped)
        loans = loans.join(self.repeats, on="source_row", how="left", maintain_order="left")
        later = pl.col("copy").fill_null(1) > 1
        if self.translation.generates_ids:  # two loans may well have the same terms
            numbered = pl.when(later).then(pl.format("{}-{}", "loan_id", "copy")).otherwise("loan_id")
            return Translated(loans.with_columns(loan_id=numbered).drop("copy", "first", "differ"), skipped)
        is_copy = later & ~pl.col("differ")
        copies = loans.filter(is_copy).select("source_row", reason=pl.format("repeats row {}", "first"))
        clash = pl.when("differ").then(pl.lit("another row has the same id and other figures"))
        loans = loans.filter(~is_copy).with_columns(reason=pl.coalesce("reason", clash))
        return Translated(loans.drop("copy", "first", "differ"), pl.concat([skipped, copies]))


def _tables(paths: Iterable[Path], mapping: Path | None, settings: DataSettings, hold: bool) -> list[_Table]:
    own = load_mapping(Path(mapping)) if mapping else None
    tables, seen = [], Counter[str]()
    for path in sorted(set(map(Path, paths))):
        found, notes = recognise(path, own, settings)
        for sheet, fitting in found:
            seen[sheet.name] += 1
            if seen[sheet.name] > 1:
                sheet.name += f" ({seen[sheet.name]})"
            tables.append(_Table(Translation(sheet, fitting, settings), settings, list(notes), hold))
    if not tables:
        raise InputError("There is no file to read. Give a loan book or listings.")
    return tables


def _settle(tables: list[_Table]) -> None:
    """A snapshot date that the user states belongs to the newest book, and overrules a few rows that are later."""
    books = [table for table in tables if table.kind == "book"]
    if books and (stated := books[0].settings.snapshot_date):
        newest = max((book.snapshot for book in books if book.snapshot), default=None)
        limit = books[0].settings.max_quarantined_share
        if newest and any(book.survey.share_after(stated) > limit for book in books):
            raise SettingsError(
                f"The stated snapshot date {stated} is before the book's last activity, {newest}. "
                "Correct or remove it; to rewind the book, use --as-of."
            )
        for book in books:
            book.snapshot = stated if book.snapshot in (newest, None) else book.snapshot
    for table in tables:
        table.conclude()
