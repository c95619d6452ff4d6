"""What was known about each loan on a given date."""

from datetime import date, timedelta
from typing import Any

import polars as pl

from lendfolio.errors import InputError, SettingsError
from lendfolio.loans.contract import Contract
from lendfolio.loans.features import with_size
from lendfolio.loans.history import HistorySettings
from lendfolio.loans.selection import matching
from lendfolio.loans.tables import as_polars, having

RECOVERY_DELAY = 6  # months from a defaulted loan's last payment to its recoveries
# Of the loans on earlier tapes that were as far behind as a late one is now: how many, and how many paid no more.
PRECEDENTS = ("late_precedents", "late_precedents_lost")
ASSUMED_LOANS = 20  # what the assumed chance of default counts for beside those
RUNNING = pl.col("status").is_in(["current", "late"])
LISTED, REPAID, DEFAULTED = (pl.col("status").eq_missing(status) for status in ("listed", "repaid", "defaulted"))

# The age in which a loan of a book was last seen: a default, or a late loan's chance of one, follows its last payment.
MONTHS_SEEN = (pl.col("months_paid") + (pl.col("default_chance") > 0)).clip(
    (pl.col("status") == "repaid").cast(pl.Int32), pl.col("term_months")
)


def month(column: str) -> pl.Expr:
    """A date as a count of months, so that a difference is an age."""
    return pl.col(column).dt.year() * 12 + pl.col(column).dt.month().cast(pl.Int32) - 1


LAST_PAID_MONTH = pl.coalesce(month("last_payment_date"), month("issue_date"))


def month_of(day: date) -> int:
    return day.year * 12 + day.month - 1


def first_day(month_count: int) -> date:
    return date(month_count // 12, month_count % 12 + 1, 1)


def payments_due(until: pl.Expr | None = None) -> pl.Expr:
    """How many monthly payments have fallen due by a date, the snapshot by default."""
    until = pl.col("snapshot_date") if until is None else until
    months = until.dt.year() * 12 + until.dt.month().cast(pl.Int32) - 1 - month("issue_date")
    due_day = pl.min_horizontal(pl.col("issue_date").dt.day(), until.dt.month_end().dt.day())
    return months - (until.dt.day() < due_day).cast(pl.Int32)


def snapshot_date(loans: pl.DataFrame) -> date:
    latest: date = loans.select(pl.col("snapshot_date").max()).item()
    return latest


def observe(loans: Any, settings: HistorySettings | None = None) -> pl.DataFrame:
    """Turn loans into a *book*: the same rows as they stood on `settings.as_of`, with what they have shown so far.

    Added columns:

    - `months_paid`: the months that the loan is known to have got through. A default falls in the next one.
    - `months_behind`: zero unless the loan is late.
    - `default_chance`: 1 if it has defaulted, its chance of doing so if it is late, and otherwise 0.
    - `recovery_due`: it has defaulted too recently for its recoveries to have arrived.
    - `fee_capped`: it was prepaid so early that its `service_fees` are those of the regular payments alone.
    - `observed_until`: the first day of the last month whose outcomes the row shows.
    """
    settings = settings or HistorySettings()
    loans = having(loans, "status", "issue_date", "snapshot_date", "last_payment_date", "recoveries", "days_late")
    loans = loans.filter(pl.col("status") != "listed")
    if loans.is_empty():
        raise InputError("The history has no issued loans. Give a loan book with outcomes, not listings.")
    book = loans.with_columns(
        observed_until=pl.coalesce("^observed_until$", pl.col("snapshot_date").dt.month_start()),  # kept if rewound
        recovery_due=(pl.col("status") == "defaulted")
        & (pl.col("recoveries") == 0)
        & (month("snapshot_date") < LAST_PAID_MONTH + RECOVERY_DELAY),
    )
    if settings.as_of:
        book = _rewind(book, settings.as_of, settings.charge_off_lag)

    is_late = pl.col("status") == "late"
    unpaid = month("observed_until") - _months_since_payday(book) - LAST_PAID_MONTH
    missed = pl.coalesce((pl.col("days_late") + 29) // 30, unpaid).clip(lower_bound=1)
    chances = dict(enumerate((0.0, *settings.late_default_chance)))
    late_chance = pl.col("months_behind").replace_strict(chances, default=settings.late_default_chance[-1])
    if set(PRECEDENTS) <= set(book.columns):
        like, lost = (pl.col(name).fill_null(0) * is_late for name in PRECEDENTS)
        late_chance = (ASSUMED_LOANS * late_chance + lost) / (ASSUMED_LOANS + like)
    # Products, because `when` cuts its result into other chunks, and polars would then copy the whole book.
    book = book.with_columns(
        months_paid=(LAST_PAID_MONTH - month("issue_date")).clip(lower_bound=0),
        months_behind=(missed * is_late).cast(pl.Int32),
    ).with_columns(default_chance=late_chance + (pl.col("status") == "defaulted"))
    return _with_capped_fees(book, settings)


def as_table(loans: Any) -> pl.DataFrame:
    """A polars table, from one or from a pandas table."""
    loans = as_polars(loans)
    return with_size(loans) if "term_months" in loans.columns else loans  # else they are bids


def as_book(loans: Any) -> pl.DataFrame:
    """Observed with the default settings, unless it is a book already."""
    loans = as_table(loans)
    return loans if "months_paid" in loans else observe(loans)


def restrict(book: Any, settings: HistorySettings) -> pl.DataFrame:
    """The part of the book that the user wants the model to learn from."""
    book = as_polars(book)
    if settings.where:  # first, so that it may name any category that the book has
        book = book.filter(matching(book, settings.where, "history.where"))
    if settings.issued_from:
        book = book.filter(pl.col("issue_date") >= settings.issued_from)
    if settings.issued_until:
        book = book.filter(pl.col("issue_date") <= settings.issued_until)
    if book.is_empty():
        raise SettingsError("No loan is left to learn from. Widen history.issued_from, issued_until or where.")
    return book


def _with_capped_fees(book: pl.DataFrame, settings: HistorySettings) -> pl.DataFrame:
    if not settings.fee_free_payoff_months:
        return book.with_columns(fee_capped=False)
    is_early = pl.col("months_paid") <= settings.fee_free_payoff_months
    regular = pl.Series(Contract.of(book).paid_by(book["months_paid"].to_numpy())) * pl.col("amount")
    is_unbilled = pl.col("service_fees").is_null() | pl.coalesce("^fee_capped$", False)  # if observed before
    return book.with_columns(fee_capped=REPAID & is_early & is_unbilled).with_columns(
        service_fees=pl.when("fee_capped").then(regular * settings.service_fee).otherwise("service_fees")
    )


def _months_since_payday(book: pl.DataFrame) -> int:
    """Since the typical current loan paid. A late loan is behind by the rest, whatever the snapshot's date."""
    since = (month("observed_until") - LAST_PAID_MONTH).filter(pl.col("status") == "current")
    return int(book.select(since.median()).item() or 0)


def _rewind(book: pl.DataFrame, as_of: date, lag: int) -> pl.DataFrame:
    """Forget everything after `as_of`.

    A later snapshot does not show which loans were late and recovered, so the last `lag` months cannot be told
    apart from the future: observation ends before them, for repayments as for defaults.
    """
    snapshot = snapshot_date(book)
    if month_of(as_of) > month_of(snapshot):
        raise SettingsError(f"The as-of date {as_of} is after the book's snapshot, {snapshot}. Give an earlier one.")
    # Many books date events by the month, so only a month that is over counts as known.
    known = month_of(as_of + timedelta(days=1)) - 1
    end = known + 1 - lag
    already_true = pl.col("snapshot_date") <= as_of
    later = book.filter(~already_true, month("issue_date") <= known)

    age = (end - month("issue_date")).clip(lower_bound=0)
    repaid = (pl.col("status") == "repaid") & (end >= LAST_PAID_MONTH)
    defaulted = pl.col("status").is_in(["defaulted", "late"]) & (end >= LAST_PAID_MONTH + 1)
    recovered = (repaid | defaulted) & (known >= LAST_PAID_MONTH + RECOVERY_DELAY)
    contract, amount = Contract.of(later), later["amount"].to_numpy()
    payments = later.select(pl.min_horizontal(age, pl.col("term_months"))).to_series().to_numpy()

    def if_closed(column: str, running: pl.Expr | pl.Series | None) -> pl.Expr:
        return pl.when(repaid | defaulted).then(pl.col(column)).otherwise(running).alias(column)

    rewound = later.with_columns(
        if_closed("paid", pl.Series(amount * contract.paid_by(payments))),
        if_closed("last_payment_date", pl.when(age > 0).then(pl.lit(first_day(end)))),
        if_closed("service_fees", None),
        pl.when(recovered).then(pl.col("recoveries", "collection_fees")).otherwise(0.0),
        status=pl.when(repaid)
        .then(pl.lit("repaid"))
        .when(defaulted)
        .then(pl.lit("defaulted"))
        .otherwise(pl.lit("current")),
        balance=pl.when(repaid | defaulted).then(0.0).otherwise(pl.Series(amount * contract.balance(payments))),
        days_late=pl.lit(None, pl.Int32),
        recovery_due=defaulted & ~recovered,
        snapshot_date=pl.lit(as_of),
        observed_until=pl.lit(first_day(end)),
    )
    book = pl.concat([book.filter(already_true), rewound])
    if book.is_empty():
        raise SettingsError(f"No loan was issued before the as-of date {as_of}. Give a later one.")
    return book
