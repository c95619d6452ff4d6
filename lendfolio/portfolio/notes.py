"""An investor's share of the loans in a book, and where each stands."""

import numpy as np
import polars as pl

from lendfolio.loans import cashflows, schedule
from lendfolio.loans.cashflows import Economics
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.schedule import RECOVERY_DELAY, Floats
from lendfolio.loans.timeline import RUNNING, month
from lendfolio.portfolio.forecast import added
from lendfolio.portfolio.listings import checked, refuse
from lendfolio.settings.portfolio import CAPPED_COLUMNS

DESCRIPTION = ("expected_return", "risk", *CAPPED_COLUMNS.values())
STAKES = pl.Schema(
    {"loan_id": pl.String}
    | dict.fromkeys(("amount", "available", "expected_return", "risk"), pl.Float64)
    | dict.fromkeys(CAPPED_COLUMNS.values(), pl.String)
)


def valid_stakes(stakes: pl.DataFrame) -> pl.DataFrame:
    """`loan_id, amount` in the columns of `STAKES`, null where unknown. A loan may have several rows."""
    stakes = checked(stakes, ("amount",), "holdings")
    refuse(stakes, stakes["loan_id"].fill_null("") == "", "holdings", "loan_id is empty")
    refuse(stakes, stakes["amount"].fill_null(-1) < 0, "holdings", "amount is empty or negative")
    absent = {name: None for name in STAKES if name not in stakes.columns}
    return stakes.with_columns(**absent).select(STAKES.names()).cast(STAKES, strict=False).fill_nan(None)


def held_notes(stakes: pl.DataFrame, book: pl.DataFrame) -> pl.DataFrame:
    """The book's rows for the loans held, with the `stake` in each and the return that was `promised` for it."""
    amount, promise = pl.col("amount"), pl.col("expected_return")
    by_loan = stakes.group_by("loan_id").agg(
        stake=amount.sum(),
        promised=((amount * promise).sum() / amount.filter(promise.is_not_null()).sum()).fill_nan(None),
    )
    notes = book.join(by_loan.filter(pl.col("stake") > 0), on="loan_id", maintain_order="left")
    return notes.with_columns(promised=pl.coalesce("promised", "^expected_return$"))


def valued(notes: pl.DataFrame, lifetimes: Lifetimes, economics: Economics) -> tuple[pl.DataFrame, Floats]:
    """Each note's figures in money, and the cash of them all by months since each was issued (0 is the outlay)."""
    stake, fee = notes["stake"].to_numpy(), economics.service_fee
    rate, term = cashflows.terms(notes)
    earned, variance = cashflows.projected_return(notes, lifetimes, economics)
    life, received = schedule.scheduled_life(rate, term), cashflows.cash_received(notes, fee)
    to_come = 1 + earned * life - received

    is_running = notes.select(RUNNING).to_series().to_numpy()
    running = notes.filter(RUNNING)
    age, share = cashflows.position(running)
    ahead = lifetimes[is_running].given(age, running["default_chance"].to_numpy())
    prices = rate[is_running, None], term[is_running, None]
    ages = np.arange(ahead.default.shape[1])
    owed = schedule.balance(*prices, ages) * share[:, None]
    balance, loss, life_left = np.zeros((3, notes.height))
    balance[is_running] = owed[np.arange(running.height), age]
    loss[is_running] = (ahead.default * owed).sum(axis=1) * (1 - economics.recovery_rate)
    life_left[is_running] = (owed * (ages >= age[:, None])).sum(axis=1) / 12

    future = cashflows.expected_cash_by_age(running, ahead, economics) * (stake[is_running] * share)[:, None]
    future *= np.arange(future.shape[1]) >= age[:, None]
    awaited = np.bincount(notes["months_paid"].to_numpy() + RECOVERY_DELAY - 1, stake * to_come * ~is_running)
    cash = added(added(stake @ cashflows.past_cash_by_age(notes, fee), future.sum(axis=0)), awaited)

    per_year_left = np.divide(1, life_left, out=np.zeros_like(life_left), where=life_left > 0)
    figures = notes.select(
        "loan_id", "status", "stake", "promised", "months_behind", *CAPPED_COLUMNS.values(), issued=month("issue_date")
    ).with_columns(
        balance=stake * balance,
        received=stake * received,
        to_come=stake * to_come,
        loss_to_come=stake * loss,
        overdue=stake * np.minimum(notes["months_behind"].to_numpy() * schedule.payment(rate, term), balance),
        earned=earned,
        # The return and the risk of the balance over the rest of its schedule, as if it were lent today.
        return_ahead=(to_come - balance) * per_year_left,
        risk=np.sqrt(variance) * life * per_year_left,
    )
    return figures, np.r_[-stake.sum(), cash]
