"""Loans at some age, in some state of arrears and at some price, and what they may still bring.

A new listing is the case of age zero at par. All money is for each dollar first lent, and in a table of loans × ages
column 0 is month 1 since issue.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from lendfolio.loans.arrays import Counts, Floats
from lendfolio.loans.cashflows import as_return, cash_received
from lendfolio.loans.contract import Contract
from lendfolio.loans.economics import Economics
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.timeline import RECOVERY_DELAY, RUNNING


@dataclass(frozen=True)
class Positions:
    contract: Contract
    age: Counts  # the months that are paid
    share: Floats  # of the scheduled balance that is really owed: a part prepayment leaves less
    default_chance: Floats  # that a late loan has made its last payment
    price: Floats

    @classmethod
    def listed(cls, listings: pl.DataFrame) -> Self:
        nothing, whole = np.zeros(listings.height), np.ones(listings.height)
        return cls(Contract.of(listings), nothing.astype(np.int64), whole, nothing, price=whole)

    @classmethod
    def running(cls, book: pl.DataFrame) -> Self:
        """Running loans of a book, at par. One that has outlived its term is taken to be in its last month."""
        contract = Contract.of(book)
        age = np.minimum(book["months_paid"].to_numpy(), contract.term - 1)
        scheduled = contract.balance(age)
        share = (book["balance"] / pl.Series(scheduled * book["amount"].to_numpy())).fill_null(1.0).to_numpy()
        return cls(contract, age, share, book["default_chance"].to_numpy(), price=share * scheduled)

    @property
    def balance(self) -> Floats:
        return self.share * self.contract.balance(self.age)

    def prospects(self, lifetimes: Lifetimes, economics: Economics) -> "Prospects":
        """`lifetimes` are those that the loans had at issue."""
        return Prospects(self, lifetimes.given(self.age, self.default_chance), economics)


@dataclass(frozen=True)
class Prospects:
    """What positions may bring from now on, net of fees. This is the one place where a loan is valued."""

    positions: Positions
    lifetimes: Lifetimes  # given how far each loan has come
    economics: Economics

    def exposure_at_default(self) -> Floats:
        """EAD: what would be owed at a default in each month ahead."""
        return self._ahead(self.positions.contract.schedule(self._months).balance[:, :-1])

    def expected_credit_loss(self) -> Floats:
        """Σ PD × (EAD × LGD + the payments missed before the default) over the months ahead, undiscounted."""
        missed = self._ahead(self._missed(self.positions.contract.schedule(self._months).paid))
        lost = self.exposure_at_default() * self.economics.loss_given_default + missed
        return (self.lifetimes.default * lost).sum(axis=1)

    def cash_by_age(self) -> Floats:
        """The expected payments, prepayments and recoveries of each month. Missed payments come off at the default."""
        months, lifetimes, economics = self._months, self.lifetimes, self.economics
        contracts, place = self.positions.contract.distinct()
        (payment, paid, owed), kept = contracts.schedule(months), 1 - economics.service_fee
        payoff = owed[:, 1:] * economics.kept_of_payoff(contracts, months)
        cash = np.zeros((len(place), months + RECOVERY_DELAY - 1))
        cash[:, :months] = (lifetimes.running - lifetimes.default) * (payment[:, 1:] * kept)[place]
        cash[:, :months] += lifetimes.repay * payoff[place] - lifetimes.default * self._missed(paid[place]) * kept
        cash[:, RECOVERY_DELAY - 1 :] += lifetimes.default * (owed[:, :-1] * economics.recovery_rate * kept)[place]
        return self._ahead(cash)

    def cash_by_ending(self) -> Floats:
        """(Defaulted, repaid) × loans × ages: all that is still to come if the loan ends so in that month."""
        return (np.stack(self._whole_life_cash()) - self._scheduled_so_far()[:, None]) * self.positions.share[:, None]

    def cash_moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance of `cash_by_ending`."""
        if_default, if_repaid = self._whole_life_cash()
        from_default, from_repaid = self.lifetimes.default * if_default, self.lifetimes.repay * if_repaid
        mean = from_default.sum(axis=1) + from_repaid.sum(axis=1)
        square = np.einsum("ij,ij->i", from_default, if_default) + np.einsum("ij,ij->i", from_repaid, if_repaid)
        # Shifting and scaling the moments, not the tables, spares two passes over loans × ages.
        share = self.positions.share
        return share * (mean - self._scheduled_so_far()), share**2 * np.maximum(square - mean**2, 0)

    def return_moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance of the return on the price, over the rest of the schedule."""
        (mean, variance), held = self.cash_moments(), self.positions
        years = self._years()
        return (mean - held.price) / years, variance / years**2

    def default_loss(self) -> Floats:
        """The mean return if the loan is repaid, less that if it defaults: what a rise in its PD costs."""
        if_default, if_repaid = (
            np.einsum("ij,ij->i", chances, cash) / np.maximum(chances.sum(axis=1), 1e-30)
            for chances, cash in zip(
                (self.lifetimes.default, self.lifetimes.repay), self._whole_life_cash(), strict=True
            )
        )
        return np.maximum(if_repaid - if_default, 0) * self.positions.share / self._years()

    def _years(self) -> Floats:
        held = self.positions
        return np.maximum(held.share * held.contract.scheduled_life(held.age), 1e-12)

    @property
    def _months(self) -> int:
        return self.lifetimes.default.shape[1]

    def _ahead(self, by_age: Floats) -> Floats:
        """The months still to come of a scheduled table, scaled to the real balance."""
        is_ahead = np.arange(by_age.shape[1]) >= self.positions.age[:, None]
        return by_age * is_ahead * self.positions.share[:, None]

    def _scheduled_so_far(self) -> Floats:
        return self.positions.contract.paid_by(self.positions.age) * (1 - self.economics.service_fee)

    def _missed(self, paid: Floats) -> Floats:
        """By the month of default, from each loan's scheduled total. What is paid already cannot be missed."""
        held = self.positions
        return self.economics.missed_share * (paid[:, :-1] - held.contract.paid_by(held.age)[:, None])

    def _whole_life_cash(self) -> tuple[Floats, Floats]:
        """From issue on, for a loan that defaults, or is repaid, in each month."""
        (contracts, place), economics = self.positions.contract.distinct(), self.economics
        (_, paid, owed), kept = contracts.schedule(self._months), 1 - economics.service_fee
        if_default = (paid + economics.recovery_rate * owed)[place, :-1] - self._missed(paid[place])
        if_repaid = paid[:, 1:] * kept + owed[:, 1:] * economics.kept_of_payoff(contracts, self._months)
        return if_default * kept, if_repaid[place]


def projected_return(book: pl.DataFrame, lifetimes: Lifetimes, economics: Economics) -> tuple[Floats, Floats]:
    """The mean and the variance of each loan's whole-life return: its cash so far, plus what may still come."""
    cash = cash_received(book, economics.service_fee) + economics.recoveries_to_come(book)
    variance, is_running = np.zeros(book.height), book.select(RUNNING).to_series().to_numpy()
    prospects = Positions.running(book.filter(RUNNING)).prospects(lifetimes[is_running], economics)
    to_come, variance[is_running] = prospects.cash_moments()
    cash[is_running] += to_come
    return as_return(cash, book), variance / Contract.of(book).scheduled_life() ** 2
