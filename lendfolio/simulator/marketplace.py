"""The life of every simulated loan, and the book as it stood in any month."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from lendfolio.loans import Contract
from lendfolio.loans.schema import OFFER, OUTCOMES, TERMS
from lendfolio.loans.timeline import RECOVERY_DELAY, first_day, month_of
from lendfolio.simulator.applicants import draw_applicants

ID_PREFIX = "sim-"
CHARGE_OFF_LAG = 5
NEVER = 10_000


def simulated_rows(loans: pl.DataFrame) -> pl.Series:
    """The mark is in the ids, so that it survives any copy of the files."""
    return loans["loan_id"].str.starts_with(ID_PREFIX)


def is_simulated(loans: pl.DataFrame) -> bool:
    return simulated_rows(loans).any()


@dataclass(frozen=True)
class Shock:
    """Default hazards are multiplied by `factor` from `start` on: for every loan, or for those issued from then."""

    start: date
    factor: float
    new_loans_only: bool = False


@dataclass(frozen=True)
class Marketplace:
    """`loans` are issued evenly over the `months` that end with `end`; `listings` are open the month after.

    Part of each borrower's risk shows in no feature. With `investor_skill` above zero some investors sense it and
    favour the better loans; at zero everyone bids at random.
    """

    loans: int = 8000
    listings: int = 400
    months: int = 60
    investors: int = 600
    bids_per_loan: int = 25
    investor_skill: float = 1.0
    end: date = date(2024, 12, 1)
    shock: Shock | None = None
    seed: int = 0

    def book(self, on: date | None = None) -> pl.DataFrame:
        """The loans issued by the month of `on`, in the standard columns, as a snapshot then would show them."""
        now = month_of(on or self.end)
        lives = self._lives.filter(pl.col("_issued") <= min(now, month_of(self.end)))
        issued, ends, defaults, slips, slip_length, recovery, amount = (
            lives[name].to_numpy() for name in "_issued _ends _defaults _slips _slip_length _recovery amount".split()
        )
        age = now - issued
        repaid, stopped = ~defaults & (age >= ends), defaults & (age >= ends)
        slipping = (slips <= age) & (age < np.minimum(slips + slip_length, ends)) & (slips + slip_length <= ends - 1)
        payments = np.select([repaid, stopped, slipping], [ends, ends - 1, slips - 1], age)
        behind = np.where(repaid, 0, age - payments)
        defaulted = stopped & (behind >= CHARGE_OFF_LAG)
        owed = amount * Contract.of(lives).balance(payments)
        recoveries = (owed * recovery * (defaulted & (behind >= RECOVERY_DELAY))).round(2)
        status = np.select([repaid, defaulted, behind > 0], [0, 1, 2], 3)
        return _standard(
            lives.with_columns(
                status=pl.Series(["repaid", "defaulted", "late", "current"]).gather(status),
                last_payment_date=pl.when(pl.Series(payments > 0)).then(_dates(issued + payments)),
                paid=(lives["installment"].to_numpy() * payments + owed * repaid).round(2),
                recoveries=recoveries,
                collection_fees=(0.18 * recoveries).round(2),
                balance=np.where(repaid | defaulted, 0, owed).round(2),
                days_late=pl.when(pl.Series(status == 2)).then(pl.Series(30 * behind - 7)),
                snapshot_date=first_day(now),
            )
        )

    def open_listings(self) -> pl.DataFrame:
        listed = self._lives.tail(self.listings)
        raised = np.floor(listed["amount"].to_numpy() * self._rng(1).beta(1.5, 2, listed.height) / 25) * 25
        return _standard(
            listed.with_columns(
                status=pl.lit("listed"),
                available=pl.col("amount") - raised,
                expiry_date=pl.col("issue_date").dt.offset_by("14d"),
                review_status=pl.lit("approved"),
                snapshot_date=pl.col("issue_date"),
            )
        )

    def bids(self) -> pl.DataFrame:
        """Stakes in every loan and listing. A few investors place most of them, as on real platforms."""
        rng, lives = self._rng(2), self._lives
        amount = lives["amount"].to_numpy()
        counts = 1 + rng.poisson((self.bids_per_loan - 1) * amount / amount.mean())
        loan = np.repeat(np.arange(lives.height), counts)
        appeal = 1 / (1 + np.exp(0.5 + 2 * self.investor_skill * lives["_hidden"].to_numpy()))
        is_skilled = rng.random(loan.size) < appeal[loan]
        activity = rng.lognormal(0, 1, self.investors // 2)
        investor = 2 * rng.choice(activity.size, loan.size, p=activity / activity.sum()) + is_skilled
        size = rng.lognormal(0, 0.6, loan.size)
        stake = np.maximum(size * (amount / np.bincount(loan, size))[loan], 0.01).round(2)
        names = pl.select(pl.format("investor-{}", pl.int_range(self.investors))).to_series()
        return pl.DataFrame(
            {"loan_id": lives["loan_id"].gather(loan), "investor_id": names.gather(investor), "amount": stake}
        )

    @cached_property
    def _lives(self) -> pl.DataFrame:
        rng, count = self._rng(0), self.loans + self.listings
        applicants = draw_applicants(count, rng)
        last = month_of(self.end)
        issued = np.r_[
            last - self.months + 1 + np.arange(self.loans) * self.months // self.loans, [last + 1] * self.listings
        ]
        issued = issued.astype(int)
        term, risk, haste = (applicants[name].to_numpy() for name in ("term_months", "_risk", "_haste"))
        risk, haste = np.exp(risk), np.exp(haste)
        riskiest = applicants["_riskiest_age"].to_numpy()

        # Each event comes when its cumulative hazard passes the loan's own threshold.
        slack = rng.exponential(size=(3, count))
        ages = np.full((3, count), NEVER)
        for age in range(1, term.max() + 1):
            default = 0.0044 * risk * (age / riskiest) * np.exp(1 - age / riskiest) ** 0.8
            if self.shock:
                hit = issued + (0 if self.shock.new_loans_only else age) >= month_of(self.shock.start)
                default = np.where(hit, default * self.shock.factor, default)
            slack -= [default, haste * (0.008 + 0.03 * age / term), 2 * default]
            ages[(slack < 0) & (ages == NEVER)] = age
        default_age, repay_age = ages[0], np.minimum(ages[1], term)
        return applicants.with_columns(
            loan_id=pl.format(ID_PREFIX + "{}", pl.int_range(1, count + 1).cast(pl.String).str.zfill(7)),
            issue_date=_dates(issued),
            _issued=issued,
            _defaults=default_age <= repay_age,
            _ends=np.minimum(default_age, repay_age),
            _slips=ages[2],  # a spell of arrears that the borrower makes good
            _slip_length=np.minimum(rng.geometric(0.65, count), CHARGE_OFF_LAG - 1),
            _recovery=rng.beta(0.8, 7, count),
        )

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])


def _dates(months: np.ndarray) -> pl.Series:
    return pl.Series((months - 1970 * 12).astype("datetime64[M]").astype("datetime64[D]"))


def _standard(loans: pl.DataFrame) -> pl.DataFrame:
    schema = {**TERMS, **OUTCOMES, **OFFER}
    standard = [
        (pl.col(name) if name in loans else pl.lit(None)).cast(kind).alias(name) for name, kind in schema.items()
    ]
    return loans.select(*standard, pl.exclude(*schema, "^_.*$"))
