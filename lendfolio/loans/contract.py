"""What a borrower has agreed to pay, and when. Nothing else works out a schedule."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from lendfolio.loans.arrays import Counts, Floats


class Schedule(NamedTuple):
    """Loans × ages, from the day of issue (column 0) on."""

    payment: Floats  # due in that month
    paid: Floats  # due by the end of it
    balance: Floats  # owed after its payment


@dataclass(frozen=True)
class Contract:
    """The terms of many loans, each of one dollar, repaid in level monthly payments.

    An `age` is months since issue. It broadcasts against the loans, which run along the last axis.
    """

    rate: Floats  # annual
    term: np.ndarray  # months

    @classmethod
    def of(cls, loans: pl.DataFrame) -> Self:
        return cls(loans["interest_rate"].to_numpy(), loans["term_months"].to_numpy())

    @property
    def installment(self) -> Floats:
        """The regular payment, as a loan file would state it."""
        return 1 / self._annuity(self.term)

    def paid_by(self, age: ArrayLike) -> Floats:
        """All that has fallen due by the end of that month."""
        return self.installment * np.minimum(age, self.term)

    def balance(self, age: ArrayLike) -> Floats:
        """What is owed once that month's payment is made."""
        return self._annuity(np.maximum(self.term - np.asarray(age), 0)) / self._annuity(self.term)

    def age_paid_up_to(self, paid: ArrayLike) -> Floats:
        """The inverse of `paid_by`, with a part payment as a part of a month."""
        return np.asarray(paid) / self.installment

    def scheduled_life(self, age: ArrayLike = 0) -> Floats:
        """The area under the balance from `age` on, in years: the interest still to pay, divided by the rate."""
        interest = self.paid_by(self.term) - self.paid_by(age) - self.balance(age)
        return interest / (12 * self._monthly_rate)

    def schedule(self, months: int) -> Schedule:
        upright, ages = Contract(self.rate[:, None], self.term[:, None]), np.arange(months + 1)
        payment = upright.installment * ((ages > 0) & (ages <= upright.term))
        return Schedule(payment, upright.paid_by(ages), upright.balance(ages))

    def distinct(self) -> tuple["Contract", Counts]:
        """The different contracts, of which a platform has few, and each loan's place among them."""
        pairs, place = np.unique(self.rate + 1j * self.term, return_inverse=True)
        return Contract(pairs.real, pairs.imag), place

    @property
    def _monthly_rate(self) -> Floats:
        # A tiny floor gives an interest-free loan the limits of the formulas.
        return np.maximum(np.asarray(self.rate, dtype=float) / 12, 1e-9)

    def _annuity(self, months: ArrayLike) -> Floats:
        """The present value of one dollar a month."""
        return -np.expm1(-np.asarray(months) * np.log1p(self._monthly_rate)) / self._monthly_rate
