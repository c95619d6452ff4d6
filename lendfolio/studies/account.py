"""The cash and the value of a backtest's account, month by month."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from lendfolio.loans import Contract
from lendfolio.loans.arrays import Floats
from lendfolio.loans.cashflows import RECEIPTS, received_by
from lendfolio.loans.timeline import RUNNING, month
from lendfolio.portfolio import Owned
from lendfolio.portfolio.owned import POSITIONS
from lendfolio.settings.history import HistorySettings
from lendfolio.settings.portfolio import CAPPED_COLUMNS, PortfolioSettings
from lendfolio.valuation.forecast import EXPOSURE


def histories(book: pl.DataFrame, settings: HistorySettings) -> pl.DataFrame:
    """What an account needs to know of each loan."""
    months = pl.col("months_paid")
    return book.select(
        "loan_id",
        "interest_rate",
        *CAPPED_COLUMNS.values(),
        *RECEIPTS,
        issued=month("issue_date"),
        last_balance=pl.when(RUNNING).then(pl.col("balance") / pl.col("amount")),
        leaves=pl.when(pl.col("status") == "repaid")
        .then(months.clip(lower_bound=1))
        .when(pl.col("status") == "defaulted")
        .then(months + settings.charge_off_lag),
    )


@dataclass(frozen=True)
class Account:
    """`notes` are rows of `histories` with a `stake`, what was `promised` for it, and its `risk`."""

    strategy: str
    request: PortfolioSettings
    first_month: int
    phase_in: int  # months over which the budget is released
    service_fee: float
    notes: pl.DataFrame
    described_by: tuple[pl.DataFrame, ...] = ()  # the notes' values in the columns of `request.caps`

    def with_orders(self, orders: pl.DataFrame, histories: pl.DataFrame, shown: Sequence[pl.DataFrame] = ()) -> Self:
        """`shown` has what was known of the listings."""
        notes = pl.concat([self.notes, histories.join(orders, "loan_id", maintain_order="left")])
        known = [table.join(orders, "loan_id", "semi") for table in shown if self.request.caps.keys() & table.columns]
        return replace(self, notes=notes, described_by=(*self.described_by, *known))

    def released(self, now: int) -> float:
        return self.request.budget * min((now - self.first_month + 1) / self.phase_in, 1)

    def standing(self, now: int) -> tuple[float, float, float]:
        """At the end of month `now`: the released cash that is not lent, the balances, and the whole value."""
        gained, owed = self.received(now) - self.placed(now), float(self.balances(now).sum())
        return self.released(now) + gained, owed, self.request.budget + gained + owed

    def placed(self, now: int) -> float:
        return float(self.notes.filter(pl.col("issued") <= now)["stake"].sum())

    def received(self, now: int) -> float:
        """By the end of month `now`, net of fees."""
        age = now - self.notes["issued"].to_numpy()
        return float(self.notes["stake"].to_numpy() @ received_by(self.notes, age, self.service_fee))

    def balances(self, now: int) -> Floats:
        """What each note is owed at the end of month `now`. One that stops paying counts until it is charged off."""
        age, months = now - self.notes["issued"].to_numpy(), self.notes["months_paid"].to_numpy()
        owed = Contract.of(self.notes).balance(np.minimum(age, months))
        stated, leaves = (self.notes[name].cast(pl.Float64).to_numpy() for name in ("last_balance", "leaves"))
        owed = np.where((age >= months) & np.isfinite(stated), stated, owed)
        return self.notes["stake"].to_numpy() * owed * ((age >= 0) & ~(age >= leaves))

    def owned(self, now: int) -> Owned:
        """As a strategy may know it at the end of month `now`."""
        positions = self.notes.with_columns(balance=self.balances(now), unseen=0.0, expected_return="promised")
        positions = positions.with_columns(**dict.fromkeys(EXPOSURE))  # unknown, so taken to be like today's listings
        positions = positions.filter(pl.col("balance") > 0).select(POSITIONS.names()).cast(POSITIONS)
        return Owned(positions, self.placed(now), self.received(now), self.described_by)
