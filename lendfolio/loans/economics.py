"""What a loan's ending brings in, beside its schedule, as a book shows it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from lendfolio.loans.arrays import Floats
from lendfolio.loans.contract import Contract
from lendfolio.loans.schema import OUTCOMES, TERMS
from lendfolio.loans.timeline import DEFAULTED, LAST_PAID_MONTH, RECOVERY_DELAY, REPAID, month

LARGEST_GAP = 0.25  # between what a dollar paid and its schedule, so that one mistyped total moves nothing
# For each dollar lent, what some twenty closed loans would add up to. Fewer give their gaps only part of their weight.
LEAST_DUE, LEAST_INTEREST = 8.0, 0.1
RECOVERY_PACES = (3, 6, 12, 18, 24, 36)  # months
PACES_SEEN = 2  # a curve is tried only if the oldest defaults have followed it this many times its pace
CLEAR_GAIN = 4  # the likelihood-ratio statistic for which a curve replaces recoveries that come at once
# Since recoveries were first due, counting that month.
MONTHS_RECOVERING = (month("snapshot_date") - LAST_PAID_MONTH - RECOVERY_DELAY + 1).clip(1)


@dataclass(frozen=True)
class Economics:
    service_fee: float = 0.01  # the platform's share of each payment
    recovery_rate: float = 0.0  # the share of a defaulted balance that comes back in the end, after collection
    recovery_pace: float = 0.0  # months in which the recoveries still awaited fall by a factor of e
    missed_share: float = 0.0  # of the payments due by a defaulted loan's last one, those that never came
    interest_spared: float = 0.0  # months of interest on a prepaid balance: it is often paid in parts, or mid-month
    fee_free_payoff_months: int = 0  # no fee is taken from a balance that is prepaid within them

    @classmethod
    def of(cls, book: pl.DataFrame, service_fee: float, fee_free_payoff_months: int = 0) -> Self:
        """Measured on the book's closed loans, and on its own fees where it states them."""
        billed = book.filter(pl.col("service_fees").is_not_null(), pl.col("paid") > 0, ~pl.col("fee_capped"))
        if not billed.is_empty():
            service_fee = billed.select(pl.col("service_fees").sum() / pl.col("paid").sum()).item()
        book = book.select(*TERMS, *OUTCOMES, "months_paid", "recovery_due")  # features would only be copied
        defaulted = book.filter(DEFAULTED)
        prepaid = book.filter(REPAID, pl.col("months_paid").is_between(1, pl.col("term_months") - 1))
        rate, pace = _recoveries(defaulted.filter(~pl.col("recovery_due")))
        return cls(service_fee, rate, pace, _missed_share(defaulted), _interest_spared(prepaid), fee_free_payoff_months)

    @property
    def loss_given_default(self) -> float:
        """LGD: the share of the exposure at default that never comes back."""
        return 1 - self.recovery_rate

    def kept_of_payoff(self, contract: Contract, months: int) -> Floats:
        """Loans × ages from 1: what the investor gets for each dollar of a balance that is prepaid then."""
        fee = self.service_fee * (np.arange(months) >= self.fee_free_payoff_months)
        return (1 - self.interest_spared * contract.rate[:, None] / 12) * (1 - fee)

    def recoveries_to_come(self, book: pl.DataFrame) -> Floats:
        """For each dollar lent, net of fees. Zero unless the loan has defaulted."""
        defaulted, awaited = book.filter(DEFAULTED), np.zeros(book.height)
        arrived = _arrived(defaulted, self.recovery_pace) * ~defaulted["recovery_due"].to_numpy()
        awaited[book.select(DEFAULTED).to_series().to_numpy()] = _owed(defaulted) * (1 - arrived)
        return awaited * self.recovery_rate * (1 - self.service_fee)


def _owed(closed: pl.DataFrame) -> Floats:
    """By the schedule, after the month of the last payment."""
    return Contract.of(closed).balance(closed["months_paid"].to_numpy())


def _arrived(defaulted: pl.DataFrame, pace: float) -> Floats:
    """The share of their recoveries that should have come by now."""
    return -np.expm1(-defaulted.select(MONTHS_RECOVERING).to_series().to_numpy() / max(pace, 1e-9))


def _recoveries(settled: pl.DataFrame) -> tuple[float, float]:
    """The final rate, and its pace. In a live book the recent defaults have brought only part of theirs."""
    lost = _owed(settled) * settled["amount"].to_numpy()
    recovered = (settled["recoveries"] - settled["collection_fees"]).to_numpy()
    if lost.sum() <= 0:
        return 0.0, 0.0

    def fitted(pace: float) -> tuple[float, float, float]:
        arrived = _arrived(settled, pace)
        rate = recovered.sum() / (lost @ arrived)
        share = np.clip(recovered / np.maximum(lost, 1e-9), 0, 1)
        misfit = settled.height * np.log(lost @ (share - rate * arrived) ** 2 + 1e-12)
        return misfit + CLEAR_GAIN * (pace > 0), rate, pace

    seen = settled.select(MONTHS_RECOVERING.quantile(0.95)).item()
    _, rate, pace = min(fitted(pace) for pace in (0, *RECOVERY_PACES) if pace * PACES_SEEN <= seen)
    return float(np.clip(rate, 0, 1)), float(pace)


def _missed_share(defaulted: pl.DataFrame) -> float:
    due = Contract.of(defaulted).paid_by(defaulted["months_paid"].to_numpy())
    return _shortfall(defaulted, due) / max(float(due.sum()), LEAST_DUE)


def _interest_spared(prepaid: pl.DataFrame) -> float:
    contract, owed = Contract.of(prepaid), _owed(prepaid)
    due = contract.paid_by(prepaid["months_paid"].to_numpy()) + owed
    return _shortfall(prepaid, due) / max(float(owed @ contract.rate) / 12, LEAST_INTEREST)


def _shortfall(closed: pl.DataFrame, due: Floats) -> float:
    """How far the payments of a dollar in each loan fell short of `due`."""
    return float(np.clip(due - (closed["paid"] / closed["amount"]).to_numpy(), -LARGEST_GAP, LARGEST_GAP).sum())
