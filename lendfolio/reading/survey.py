"""What only the whole file shows: its snapshot date, its repeated rows and whether its units agree."""

from dataclasses import dataclass, field
from datetime import date, timedelta

import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading.outcomes import LISTED, scheduled_installment
from lendfolio.reading.translation import Translation

LOAN = ("loan_id", "snapshot_date")  # one file may hold several tapes


@dataclass
class Survey:
    """Keeps a few bytes for each row, so that a file too large to hold can be surveyed batch by batch."""

    translation: Translation
    readable_rows: int = 0
    facts: list[pl.DataFrame] = field(default_factory=list)

    def add(self, loans: pl.DataFrame, whole: bool = False) -> None:
        self.readable_rows += loans["reason"].null_count()
        compared = loans.drop("source_row", "reason", *self.translation.mapping.repeats_differ_in, strict=False)
        loan = loans.select(pl.when(pl.col("loan_id").is_not_null()).then(pl.struct(LOAN).hash())).to_series()
        distinct = whole and loan.n_unique() == loans.height
        ratio = pl.col("installment") / scheduled_installment(loans) if "installment" in loans else pl.lit(None)
        is_read = pl.when(pl.col("reason").is_null())
        self.facts.append(
            loans.select(
                "source_row",
                loan=pl.lit(None, pl.UInt64) if distinct else loan,
                content=pl.lit(0, pl.UInt64) if distinct else compared.hash_rows(),
                listed=LISTED,
                current=pl.col("status") == "current",
                stated=pl.col("snapshot_date"),
                start=is_read.then(pl.coalesce("issue_date", "listed_date")),
                activity=is_read.then(pl.max_horizontal("last_payment_date", "closed_date", "activity_date")),
                installment=ratio.cast(pl.Float32),
            )
        )

    @property
    def rows(self) -> pl.DataFrame:
        return pl.concat(self.facts)

    @property
    def kind(self) -> str:
        return "listings" if self.translation.mapping.kind == "listings" or self.rows["listed"].mean() == 1 else "book"

    def snapshot_date(self) -> date | None:
        """The date that the file states, or else that of its last activity. None if it shows neither."""
        rows, sheet = self.rows, self.translation.sheet
        if sheet.taken_on:
            return self.translation.cells.dates(pl.Series([str(sheet.taken_on)])).values.item()
        if rows["stated"].count():
            return rows.select(pl.col("stated").max()).item()
        if self.kind == "book" and not rows["activity"].count():
            return None
        # The newest loan was seen too, but issue dates alone say nothing of how long loans were watched.
        seen = rows.select(pl.max_horizontal("activity", "start")).to_series().drop_nulls()
        usual = (
            rows.filter(pl.col("current") | pl.col("listed"))
            .select(pl.coalesce("activity", pl.when("listed").then("start")).median().cast(pl.Date))
            .item()
        )
        if usual and (seen > usual + timedelta(days=100)).sum() * 50 <= seen.len():
            # Current loans pay every month, so a few dates long after theirs are slips, which the rules refuse.
            seen = seen.filter(seen <= usual + timedelta(days=100))
        return pl.select(pl.lit(seen).max()).item()

    def repeats(self) -> pl.DataFrame:
        """The rows that share an id: which `copy` each is, the `first` such row, and whether they `differ`."""
        shared = self.rows.select("source_row", "loan", "content").drop_nulls().filter(pl.col("loan").is_duplicated())
        return shared.select(
            "source_row",
            copy=pl.col("source_row").cum_count().over("loan"),
            first=pl.col("source_row").first().over("loan"),
            differ=pl.col("content").n_unique().over("loan") > 1,
        )

    def check_installments(self) -> None:
        """A wrong unit in the amount, the rate or the term shows in the monthly payment."""
        ratio = self.rows.select(pl.col("installment").median()).item()
        if ratio is not None and not 0.8 < ratio < 1.25:
            raise InputError(
                f"{self.translation.sheet.name}: installments are typically {ratio:.3g} times the level monthly payment "
                "of the amount, rate and term. Check the units of those four columns. If they are right, add "
                "odd_installments to data.accept (--accept)."
            )
