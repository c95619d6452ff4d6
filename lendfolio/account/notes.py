"""An investor's share of the loans in a book, and where each stands."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lendfolio.loans import Economics, Positions, Prospects
from lendfolio.loans.arrays import Floats
from lendfolio.loans.cashflows import added, as_return, cash_received, past_cash_by_age
from lendfolio.loans.timeline import RECOVERY_DELAY, RUNNING
from lendfolio.settings.portfolio import CAPPED_COLUMNS
from lendfolio.valuation.forecast import CHUNK, EXPOSURE, Forecast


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
    for chunk, prospects in forecast.prospects(notes.filter(RUNNING), Positions.running):
        yield _running(chunk, prospects, forecast)
    for chunk in notes.filter(~RUNNING).iter_slices(CHUNK):
        yield _closed(chunk, forecast.economics)


def _closed(notes: pl.DataFrame, economics: Economics) -> tuple[pl.DataFrame, Floats]:
    to_come, cash = economics.recoveries_to_come(notes), past_cash_by_age(notes, economics.service_fee)
    cash[np.arange(notes.height), notes["months_paid"].to_numpy() + RECOVERY_DELAY - 1] += to_come
    nothing_ahead = dict.fromkeys(("balance", "loss_to_come", "overdue", "return_ahead", "risk", *EXPOSURE), 0.0)
    return _figures(notes, to_come, economics).with_columns(**nothing_ahead), cash * notes["stake"].to_numpy()[:, None]


def _running(notes: pl.DataFrame, prospects: Prospects, forecast: Forecast) -> tuple[pl.DataFrame, Floats]:
    stake, held, economics = notes["stake"].to_numpy(), prospects.positions, prospects.economics
    missed = held.contract.paid_by(held.age + notes["months_behind"].to_numpy()) - held.contract.paid_by(held.age)
    to_come, (return_ahead, variance) = prospects.cash_by_age(), prospects.return_moments()
    figures = _figures(notes, to_come.sum(axis=1), economics).with_columns(
        balance=stake * held.balance,
        loss_to_come=stake * prospects.expected_credit_loss(),
        overdue=stake * np.minimum(missed, held.balance),
        return_ahead=return_ahead,
        risk=np.sqrt(variance),
        **forecast.exposure(notes, prospects),
    )
    return figures, added(past_cash_by_age(notes, economics.service_fee), to_come) * stake[:, None]


def _figures(notes: pl.DataFrame, to_come: Floats, economics: Economics) -> pl.DataFrame:
    stake, received = notes["stake"].to_numpy(), cash_received(notes, economics.service_fee)
    kept = notes.select("loan_id", "issue_date", "interest_rate", "status", "months_behind", *CAPPED_COLUMNS.values())
    return kept.with_columns(
        notes.select("stake", "promised"),
        received=stake * received,
        to_come=stake * to_come,
        earned=as_return(received + to_come, notes),
    )
