"""Works out what a file leaves unsaid about each loan: its payments, its balance, what a listing still needs."""

from collections.abc import Collection

import numpy as np
import polars as pl

from lendfolio.loans import Contract
from lendfolio.loans.features import with_size
from lendfolio.loans.timeline import DEFAULTED, LISTED, REPAID, RUNNING, month, payments_due
from lendfolio.reading.endings import Endings
from lendfolio.reading.mapping import Assumptions

PAID_SHARE = pl.col("paid") / pl.col("amount")


def completed(
    loans: pl.DataFrame, given: Collection[str], assume: Assumptions, endings: Endings | None
) -> pl.DataFrame:
    """`given` names the columns that the file has. An empty cell that cannot be filled is left for the rules."""
    loans = with_size(loans).with_columns(
        issue_date=pl.when(LISTED)
        .then(pl.coalesce("issue_date", "listed_date", "snapshot_date"))
        .otherwise("issue_date"),
        available=pl.when(LISTED).then(pl.coalesce("available", "amount")),
        days_late=pl.when(pl.col("status") == "late").then("days_late"),
    )
    if "first_credit_date" in given and "credit_history_months" not in given:
        history = month("issue_date") - month("first_credit_date")
        # A two-digit year that lands decades after the loan is from the century before.
        history = pl.when(history < -120).then(history + 1200).otherwise(history)
        loans = loans.with_columns(credit_history_months=history.cast(pl.Float64))
    if loans.select(LISTED.all()).item():
        return loans

    if "paid" in given:
        never_paid = pl.col("last_payment_date").is_null() if "last_payment_date" in given else payments_due() < 1
        loans = loans.with_columns(paid=pl.coalesce("paid", pl.when(never_paid & ~REPAID & ~LISTED).then(0.0)))
    undated = pl.col("last_payment_date").is_null() & ~LISTED
    if "paid" in given:
        undated &= pl.col("paid") > 0
    elif "last_payment_date" in given:
        undated &= REPAID
    if loans.select(undated.any()).item():
        loans = loans.with_columns(
            last_payment_date=pl.when(undated)
            .then(_last_payment(loans, assume, endings))
            .otherwise("last_payment_date")
        )

    paid, recoveries, balance = pl.col("paid"), pl.col("recoveries"), pl.col("balance")
    if not {"paid", "recoveries", "balance"} <= set(given):
        months_paid = (month("last_payment_date") - month("issue_date")).fill_null(0).clip(lower_bound=0)
        months_paid = pl.when(REPAID).then(months_paid.clip(lower_bound=1)).otherwise(months_paid)
        contract, amount, age = _contract(loans), _floats(loans, pl.col("amount")), _floats(loans, months_paid)
        owed = pl.lit(pl.Series(amount * contract.balance(age), nan_to_null=True))
        on_schedule = pl.lit(pl.Series(amount * contract.paid_by(age), nan_to_null=True))
        if "paid" not in given:
            paid = (on_schedule + owed * REPAID).round(2)
        if "recoveries" not in given:
            recoveries = (owed * DEFAULTED * (assume.recovery_rate or 0)).round(2)
        if "balance" not in given:
            balance = owed.round(2)
    issued = pl.when(~LISTED)
    return loans.with_columns(
        paid=issued.then(paid),
        recoveries=issued.then(recoveries.fill_null(0.0)),
        collection_fees=issued.then(pl.col("collection_fees").fill_null(0.0)),
        balance=issued.then(pl.when(RUNNING).then(balance).otherwise(0.0)),
    )


def _floats(loans: pl.DataFrame, column: pl.Expr) -> np.ndarray:
    return loans.select(column.cast(pl.Float64)).to_series().to_numpy()


def _contract(loans: pl.DataFrame) -> Contract:
    """A rate or a term that the rules will refuse is made empty, to keep the arithmetic quiet."""
    limits = {"interest_rate": (0, 10), "term_months": (1, 600)}
    sane = (pl.when(pl.col(name).is_between(*limit)).then(name).cast(pl.Float64) for name, limit in limits.items())
    return Contract.of(loans.with_columns(sane))


def scheduled_installment(loans: pl.DataFrame) -> pl.Series:
    return pl.Series(_floats(loans, pl.col("amount")) * _contract(loans).installment, nan_to_null=True)


def _last_payment(loans: pl.DataFrame, assume: Assumptions, endings: Endings | None) -> pl.Expr:
    by_payments = pl.lit(
        pl.Series(np.floor(_contract(loans).age_paid_up_to(_floats(loans, PAID_SHARE)) + 0.1), nan_to_null=True)
    )
    by_closing = payments_due(pl.col("closed_date"))
    drawn = pl.lit(endings.payments_made(loans) if endings else None)
    by_arrears = payments_due() - (pl.col("days_late").clip(1, 36_500) + 29) // 30
    payments = (
        pl.when(REPAID)
        .then(pl.coalesce(_payoff_age(loans), drawn, "term_months"))
        .when(DEFAULTED)
        .then(
            pl.min_horizontal(pl.coalesce(by_payments, by_closing - assume.months_to_charge_off, drawn, -1), by_closing)
        )
        .when(pl.col("status") == "late")
        .then(pl.min_horizontal(pl.coalesce(by_arrears, by_payments), payments_due() - 1))
        .otherwise(payments_due())
    )
    payments = pl.min_horizontal(payments, payments_due(), "term_months").clip(0, 1200).cast(pl.Int32)
    day = pl.col("issue_date").dt.offset_by(pl.format("{}mo", payments))
    has_paid = REPAID | (payments > 0) | (pl.col("paid") > 0)
    return pl.coalesce(pl.when(REPAID).then("closed_date"), pl.when(has_paid).then(day))


def _payoff_age(loans: pl.DataFrame) -> pl.Series:
    """The age at which paying off a loan would have cost what it paid in all: later costs more interest."""
    contract, amount, paid = _contract(loans), _floats(loans, pl.col("amount")), _floats(loans, pl.col("paid"))
    early, late = np.ones_like(contract.term), contract.term
    for _ in range(12):
        age = (early + late) / 2
        too_early = amount * (contract.paid_by(age) + contract.balance(age)) <= paid + 0.01
        early, late = np.where(too_early, age, early), np.where(too_early, late, age)
    return pl.Series(np.where(np.isnan(paid), np.nan, np.round(late)), nan_to_null=True)
