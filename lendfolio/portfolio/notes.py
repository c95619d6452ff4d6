"""An investor's share of the loans in a book, and where each stands."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lendfolio.loans import cashflows, schedule
from lendfolio.loans.cashflows import Economics
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.schedule import RECOVERY_DELAY, Floats
from lendfolio.loans.timeline import RUNNING
from lendfolio.portfolio.forecast import CHUNK, Forecast, added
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


def valued(notes: pl.DataFrame, forecast: Forecast) -> Iterator[tuple[pl.DataFrame, Floats]]:
    """Chunk by chunk: each note's figures in money, and its cash, past and expected, by age (column 0 is month 1)."""
    for chunk, lifetimes in forecast.in_chunks(notes.filter(RUNNING)):
        yield _running(chunk, lifetimes, forecast.economics)
    for chunk in notes.filter(~RUNNING).iter_slices(CHUNK):
        yield _closed(chunk, forecast.economics)


def _closed(notes: pl.DataFrame, economics: Economics) -> tuple[pl.DataFrame, Floats]:
    ended = Lifetimes(np.zeros((notes.height, 1)), np.ones((notes.height, 1)))
    figures = _figures(notes, cashflows.projected_return(notes, ended, economics)[0], economics)
    cash = cashflows.past_cash_by_age(notes, economics.service_fee) * notes["stake"].to_numpy()[:, None]
    cash[np.arange(notes.height), notes["months_paid"].to_numpy() + RECOVERY_DELAY - 1] += figures["to_come"].to_numpy()
    return figures.with_columns(balance=0.0, loss_to_come=0.0, overdue=0.0, return_ahead=0.0, risk=0.0), cash


def _running(notes: pl.DataFrame, lifetimes: Lifetimes, economics: Economics) -> tuple[pl.DataFrame, Floats]:
    stake, (rate, term) = notes["stake"].to_numpy(), cashflows.terms(notes)
    earned, variance = cashflows.projected_return(notes, lifetimes, economics)
    figures = _figures(notes, earned, economics)

    age, share = cashflows.position(notes)
    ahead = lifetimes.given(age, notes["default_chance"].to_numpy())
    ages = np.arange(ahead.default.shape[1])
    owed = schedule.balance(rate[:, None], term[:, None], ages) * (ages >= age[:, None]) * (stake * share)[:, None]
    balance, years_owed = owed[np.arange(notes.height), age], np.maximum(owed.sum(axis=1) / 12, 1e-12)
    future = cashflows.expected_cash_by_age(notes, ahead, economics) * (stake * share)[:, None]
    future *= np.arange(future.shape[1]) >= age[:, None]
    past = cashflows.past_cash_by_age(notes, economics.service_fee) * stake[:, None]
    return figures.with_columns(
        balance=balance,
        loss_to_come=(ahead.default * owed).sum(axis=1) * (1 - economics.recovery_rate),
        overdue=np.minimum(notes["months_behind"].to_numpy() * schedule.payment(rate, term) * stake, balance),
        # The return and the risk of the balance over the rest of its schedule, as if it were lent today.
        return_ahead=(figures["to_come"].to_numpy() - balance) / years_owed,
        risk=stake * np.sqrt(variance) * schedule.scheduled_life(rate, term) / years_owed,
    ), added(past, future)


def _figures(notes: pl.DataFrame, earned: Floats, economics: Economics) -> pl.DataFrame:
    stake = notes["stake"].to_numpy()
    received = stake * cashflows.cash_received(notes, economics.service_fee)
    in_all = stake * (1 + earned * schedule.scheduled_life(*cashflows.terms(notes)))
    kept = notes.select("loan_id", "issue_date", "interest_rate", "status", "months_behind", *CAPPED_COLUMNS.values())
    return kept.with_columns(
        notes.select("stake", "promised"), received=received, to_come=in_all - received, earned=earned
    )
