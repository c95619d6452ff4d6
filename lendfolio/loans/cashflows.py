"""The cash and the return of loans: what they have paid, and what their lifetimes imply.

A loan's return is (cash received net of fees − amount) / (amount × scheduled life).
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lendfolio.loans import schedule
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.schedule import RECOVERY_DELAY, Floats
from lendfolio.loans.timeline import RUNNING


@dataclass(frozen=True)
class Economics:
    """What the platform takes from each payment, and what share of a defaulted balance comes back net of fees."""

    service_fee: float = 0.01
    recovery_rate: float = 0.0

    @classmethod
    def of(cls, book: pl.DataFrame, service_fee: float) -> "Economics":
        """Measured on the book: its own fees where it states them, and the defaults whose recoveries are in."""
        billed = book.filter(pl.col("service_fees").is_not_null(), pl.col("paid") > 0)
        if not billed.is_empty():
            service_fee = billed.select(pl.col("service_fees").sum() / pl.col("paid").sum()).item()
        settled = book.filter(pl.col("status") == "defaulted", ~pl.col("recovery_due"))
        lost = _defaulted_balance(settled).sum()
        recovered = settled.select((pl.col("recoveries") - pl.col("collection_fees")).sum()).item()
        return cls(service_fee, float(np.clip(recovered / lost, 0, 1)) if lost > 0 else 0.0)


def terms(loans: pl.DataFrame) -> tuple[Floats, Floats]:
    return loans["interest_rate"].to_numpy(), loans["term_months"].to_numpy()


def cash_received(book: pl.DataFrame, service_fee: float) -> Floats:
    """So far, net of fees, for each dollar lent."""
    gross = pl.col("paid") + pl.col("recoveries") - pl.col("collection_fees")
    net = gross - pl.coalesce("service_fees", gross * service_fee)
    return book.select(net / pl.col("amount")).to_series().to_numpy()


def as_return(cash: Floats, loans: pl.DataFrame) -> Floats:
    """The return of a dollar that brings back `cash` in all."""
    return (cash - 1) / schedule.scheduled_life(*terms(loans))


def past_cash_by_age(book: pl.DataFrame, service_fee: float) -> Floats:
    """`cash_received` laid out as loans × ages (column 0 is month 1).

    Books give totals, not dates: payments are taken as level, the rest as coming with the last one, and recoveries
    as following it by `RECOVERY_DELAY` months.
    """
    months = np.maximum(book["months_paid"].to_numpy(), 1)
    amount, rows = book["amount"].to_numpy(), np.arange(book.height)
    paid = book["paid"].to_numpy() / amount
    recovered = (book["recoveries"] - book["collection_fees"]).to_numpy() / amount
    level = np.minimum(schedule.payment(*terms(book)), paid / months)
    cash = level[:, None] * (np.arange(months.max(initial=1) + RECOVERY_DELAY) < months[:, None])
    cash[rows, months - 1] += paid - level * months
    cash[rows, months - 1 + RECOVERY_DELAY] += recovered
    gross = paid + recovered
    kept = np.divide(cash_received(book, service_fee), gross, out=np.zeros_like(gross), where=gross != 0)
    return cash * kept[:, None]


def cash_by_ending(loans: pl.DataFrame, months: int, economics: Economics) -> tuple[Floats, Floats]:
    """All that a dollar brings back net of fees if it defaults, and if it is repaid, at each age: loans × months."""
    # A platform has few distinct prices, so the schedules are worked out once for each.
    rate, term = terms(loans)
    prices, price_of_loan = np.unique(rate + 1j * term, return_inverse=True)
    rate, term, ages = prices.real[:, None], prices.imag[:, None], np.arange(months + 1)
    paid = schedule.payment(rate, term) * np.minimum(ages, term) * (1 - economics.service_fee)
    owed = schedule.balance(rate, term, ages) * (1 - economics.service_fee)
    if_default, if_repaid = (paid + economics.recovery_rate * owed)[:, :-1], (paid + owed)[:, 1:]
    return if_default[price_of_loan], if_repaid[price_of_loan]


def expected_cash_by_age(loans: pl.DataFrame, lifetimes: Lifetimes, economics: Economics) -> Floats:
    """What a dollar is expected to bring back at each age, net of fees: loans × ages (column 0 is month 1)."""
    rate, term = (column[:, None] for column in terms(loans))
    months = lifetimes.default.shape[1]
    owed = schedule.balance(rate, term, np.arange(months + 1))
    cash = np.zeros((loans.height, months + RECOVERY_DELAY - 1))
    cash[:, :months] = (lifetimes.running - lifetimes.default) * schedule.payment(rate, term)
    cash[:, :months] += lifetimes.repay * owed[:, 1:]
    cash[:, RECOVERY_DELAY - 1 :] += lifetimes.default * owed[:, :-1] * economics.recovery_rate
    return cash * (1 - economics.service_fee)


def implied_return(loans: pl.DataFrame, lifetimes: Lifetimes, economics: Economics) -> tuple[Floats, Floats]:
    """The mean and the variance of the return that the lifetimes imply, at each loan's own rate and term."""
    mean, variance = _cash_moments(loans, lifetimes, economics)
    return as_return(mean, loans), variance / schedule.scheduled_life(*terms(loans)) ** 2


def projected_return(book: pl.DataFrame, lifetimes: Lifetimes, economics: Economics) -> tuple[Floats, Floats]:
    """The mean and the variance of each loan's whole-life return: its cash so far, plus what may still come."""
    keep = 1 - economics.service_fee
    cash, variance = cash_received(book, economics.service_fee).copy(), np.zeros(book.height)
    due = book["recovery_due"].to_numpy()
    awaited = book.filter("recovery_due")
    cash[due] += _defaulted_balance(awaited) / awaited["amount"].to_numpy() * economics.recovery_rate * keep

    is_running = book.select(RUNNING).to_series().to_numpy()
    running = book.filter(RUNNING)
    age, share = position(running)
    ahead = lifetimes[is_running].given(age, running["default_chance"].to_numpy())
    whole_life, spread = _cash_moments(running, ahead, economics)
    cash[is_running] += share * (whole_life - schedule.payment(*terms(running)) * age * keep)
    variance[is_running] = share**2 * spread
    return as_return(cash, book), variance / schedule.scheduled_life(*terms(book)) ** 2


def position(running: pl.DataFrame) -> tuple[np.ndarray, Floats]:
    """Each running loan's age on its schedule, and its balance as a share of the scheduled one at that age."""
    rate, term = terms(running)
    age = np.minimum(running["months_paid"].to_numpy(), term - 1)
    scheduled = schedule.balance(rate, term, age) * running["amount"].to_numpy()
    return age, (running["balance"] / pl.Series(scheduled)).fill_null(1.0).to_numpy()


def _cash_moments(loans: pl.DataFrame, lifetimes: Lifetimes, economics: Economics) -> tuple[Floats, Floats]:
    if_default, if_repaid = cash_by_ending(loans, lifetimes.default.shape[1], economics)
    from_default, from_repaid = lifetimes.default * if_default, lifetimes.repay * if_repaid
    mean = from_default.sum(axis=1) + from_repaid.sum(axis=1)
    square = np.einsum("ij,ij->i", from_default, if_default) + np.einsum("ij,ij->i", from_repaid, if_repaid)
    return mean, np.maximum(square - mean**2, 0)


def _defaulted_balance(defaulted: pl.DataFrame) -> Floats:
    owed = schedule.balance(*terms(defaulted), defaulted["months_paid"].to_numpy())
    return owed * defaulted["amount"].to_numpy()
