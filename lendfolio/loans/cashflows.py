"""The cash that loans have paid, and what a stream of cash earns.

A loan's return is (cash received net of fees − amount) / (amount × scheduled life).
"""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from lendfolio.loans.arrays import Floats
from lendfolio.loans.contract import Contract
from lendfolio.loans.timeline import RECOVERY_DELAY

# The columns of a book that `received_by` reads, beside the contract's.
RECEIPTS = ("amount", "months_paid", "paid", "recoveries", "collection_fees", "service_fees")
MOST_STEPS, LAST_STEP = 50, 1e-5  # of Newton's method: the error left is of the order of the last step's square


def cash_received(book: pl.DataFrame, service_fee: float) -> Floats:
    """So far, net of fees, for each dollar lent."""
    gross = pl.col("paid") + pl.col("recoveries") - pl.col("collection_fees")
    net = gross - pl.coalesce("service_fees", gross * service_fee)
    return book.select(net / pl.col("amount")).to_series().to_numpy()


def received_by(book: pl.DataFrame, age: np.ndarray, service_fee: float) -> Floats:
    """How much of `cash_received` had come by the end of that month. `age` broadcasts against the loans.

    Books give totals, not dates. A borrower is taken to pay on schedule until the total runs out, and any rest with the
    last payment. So a month's cash never depends on how the loan goes on, as it would with the total spread evenly.
    Recoveries, and the book's own figure for fees, settle `RECOVERY_DELAY` months after the last payment.
    """
    months_paid, total = book["months_paid"].to_numpy(), (book["paid"] / book["amount"]).to_numpy()
    on_schedule = np.minimum(Contract.of(book).paid_by(np.maximum(age, 0)), total)
    paid = np.where(age < np.maximum(months_paid, 1), on_schedule, total) * (age > 0)
    return np.where(age >= months_paid + RECOVERY_DELAY, cash_received(book, service_fee), paid * (1 - service_fee))


def past_cash_by_age(book: pl.DataFrame, service_fee: float) -> Floats:
    """`cash_received` as loans × ages (column 0 is month 1)."""
    ages = np.arange(book["months_paid"].to_numpy().max(initial=0) + RECOVERY_DELAY + 1)
    return np.diff(received_by(book, ages[:, None], service_fee), axis=0).T


def as_return(cash: Floats, loans: pl.DataFrame) -> Floats:
    """The return of a dollar that brings back `cash` in all."""
    return (cash - 1) / Contract.of(loans).scheduled_life()


def added(total: Floats, more: Floats) -> Floats:
    """The sum of streams of cash that start together. Months run along the last axis."""
    shorter, longer = sorted((total, more), key=lambda cash: cash.shape[-1])
    longer = longer.astype(float)
    longer[..., : shorter.shape[-1]] += shorter
    return longer


def irr(cash_by_month: ArrayLike) -> float:
    """The effective annual rate at which cash flows are worth nothing: -1 if nothing comes back."""
    from scipy.optimize import brentq

    cash = np.asarray(cash_by_month, dtype=float)
    if not (cash < 0).any():
        return float("nan")
    cash = np.trim_zeros(cash)

    def present_value(monthly: float) -> float:
        return float(np.polynomial.polynomial.polyval(1 / (1 + monthly), cash))

    # Widening from zero finds the root nearest to it where reinvestment gives several.
    for reach in (0.02, 0.1, 0.5):
        if present_value(-reach) * present_value(reach) <= 0:
            return float((1 + brentq(present_value, -reach, reach)) ** 12 - 1)
    return -1.0 if cash.sum() < 0 else float("inf")


def irr_of_each(cash: Floats) -> Floats:
    """`irr` for many loans of one dollar, from loans × ages of what comes back (column 0 is month 1).

    The log of the present value, ln Σ cash_t exp(−δt), is convex and nearly straight in the monthly rate δ, with minus
    the duration as its slope. So Newton's method finds its one root in a few steps.
    """
    by_age, pays = np.ascontiguousarray(cash.T), cash.sum(axis=1) > 0
    rate, is_open = np.zeros(len(cash)), pays.copy()
    for _ in range(MOST_STEPS):
        discount, (value, slope) = np.exp(-rate), np.zeros((2, len(cash)))
        for month in by_age[::-1]:  # Horner's rule, in place
            value += month
            value *= discount
            slope *= discount
            slope += value
        step = np.log(value[is_open]) * value[is_open] / slope[is_open]
        rate[is_open] += step
        # Each loan stops by itself, so that its figure does not depend on the others.
        is_open[is_open] = np.abs(step) > LAST_STEP
        if not is_open.any():
            break
    return np.where(pays, np.expm1(12 * rate), -1.0)
