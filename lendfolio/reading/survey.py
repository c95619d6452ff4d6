"""What only the whole file shows: its snapshot date, its repeated rows and whether its units agree."""

from collections import Counter
from collections.abc import Iterable
from datetime import date

import numpy as np
import polars as pl

from lendfolio.loans.timeline import LISTED, month_of
from lendfolio.reading.arrears import MONTH
from lendfolio.reading.installments import StatedInstallments
from lendfolio.reading.snapshot import CLOSED_SILENCE, OPEN_SILENCE, before_silence, before_strays, median_day
from lendfolio.reading.translation import Translation

# One file may hold several tapes, so a loan is an id on a date.
LOAN = pl.when(pl.col("loan_id").is_not_null()).then(pl.struct("loan_id", "snapshot_date").hash())
ACTIVITY = pl.max_horizontal("last_payment_date", "closed_date", "activity_date")
START = pl.coalesce("issue_date", "listed_date")
MOSTLY = 0.8


class Survey:
    """Keeps eight bytes for each row, so that a file too large to hold can be surveyed batch by batch."""

    def __init__(self, translation: Translation, batches: Iterable[pl.DataFrame]) -> None:
        self.translation = translation
        self.readable_rows, self.has_activity, self.has_blank_payments = 0, False, False
        self.stated_dates = Counter[date]()
        self._statuses: set[str] = set()
        self._days_seen, self._days_of_open_loans = Counter[date](), Counter[date]()
        self.installments = StatedInstallments()
        hashes = bytearray()
        for loans in batches:
            self._add(loans)
            hashes += loans.select(LOAN.drop_nulls()).to_series().to_numpy().tobytes()
        ordered = np.frombuffer(hashes, np.uint64)
        ordered.sort()
        self._repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])

    def _add(self, loans: pl.DataFrame) -> None:
        self._statuses.update(loans["status"].unique().drop_nulls())
        self.stated_dates.update(dict(loans["snapshot_date"].drop_nulls().value_counts().rows()))
        days = loans.select(
            "reason",
            active=ACTIVITY,
            seen=pl.max_horizontal(ACTIVITY, START),
            open=pl.when(LISTED).then(pl.coalesce(ACTIVITY, START)).when(pl.col("status") == "current").then(ACTIVITY),
        ).filter(pl.col("reason").is_null())
        self.readable_rows += days.height
        self.has_blank_payments |= loans["paid"].has_nulls()
        self.has_activity |= days["active"].count() > 0
        self._days_seen.update(dict(days["seen"].drop_nulls().value_counts().rows()))
        self._days_of_open_loans.update(dict(days["open"].drop_nulls().value_counts().rows()))
        self.installments.add(loans)

    @property
    def kind(self) -> str:
        return "listings" if self.translation.mapping.kind == "listings" or self._statuses == {"listed"} else "book"

    def snapshot_date(self) -> date | None:
        """The date that the file states, or else that of its last activity. None if it shows neither."""
        if taken_on := self.translation.sheet.taken_on:
            return self.translation.cells.dates(pl.Series([str(taken_on)])).values.item()
        if self.stated_dates:
            return min(before_strays(self.stated_dates), before_strays(self.stated_dates, date.toordinal))
        # The newest loan was seen too, but issue dates alone say nothing of how long loans were watched.
        if self.kind == "book" and not self.has_activity:
            return None
        if not self._days_seen:
            return None
        silence = OPEN_SILENCE if self._days_of_open_loans else CLOSED_SILENCE
        last = before_silence(self._days_seen, median_day(self._days_of_open_loans or self._days_seen), silence)
        if self.kind == "listings":  # of which one alone may well be the newest
            return last
        return before_strays(Counter({day: rows for day, rows in self._days_seen.items() if day <= last}))

    def share_after(self, day: date) -> float:
        """Of the rows, those that show something in a later month."""
        days = self.stated_dates or self._days_seen
        return sum(rows for seen, rows in days.items() if month_of(seen) > month_of(day)) / max(days.total(), 1)

    def paying_date(self) -> date | None:
        """When the typical current loan last paid, in a file of one tape."""
        return median_day(self._days_of_open_loans) if self._days_of_open_loans and len(self.stated_dates) < 2 else None

    def late_before(self) -> date | None:
        """Where no status means late and loans pay monthly, a last payment before this day shows arrears."""
        if "late" in self._statuses or not (paying := self.paying_date()):
            return None
        days = self._days_of_open_loans
        on_time = sum(rows for day, rows in days.items() if abs(day - paying) <= MONTH)
        return paying - MONTH if on_time >= MOSTLY * days.total() else None

    def repeats(self, batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """The rows that share an id: which `copy` each is, the `first` such row, and whether they `differ`."""
        if self._repeated.is_empty():
            return pl.DataFrame()
        content = pl.struct(pl.exclude("source_row", "reason", *self.translation.mapping.repeats_differ_in)).hash()
        shared = pl.concat(
            loans.filter(LOAN.is_in(self._repeated.implode())).select("source_row", loan=LOAN, content=content)
            for loans in batches
        )
        return shared.select(
            "source_row",
            copy=pl.col("source_row").cum_count().over("loan"),
            first=pl.col("source_row").first().over("loan"),
            differ=pl.col("content").n_unique().over("loan") > 1,
        )
