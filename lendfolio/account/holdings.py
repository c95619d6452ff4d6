"""How the loans that are owned are doing."""

from collections import defaultdict
from typing import Any, TypedDict, cast

import numpy as np
import polars as pl

from lendfolio.account.notes import held_notes, valued
from lendfolio.account.stakes import valid_stakes
from lendfolio.loans.arrays import Floats
from lendfolio.loans.cashflows import added, irr
from lendfolio.loans.timeline import RUNNING, as_book, month, snapshot_date
from lendfolio.valuation.forecast import Forecast

NAMED_MISSING = 20
LONGEST_ARREARS = 4  # months: loans further behind are counted with these


class Totals(TypedDict):
    loans: int
    invested: float
    balance: float
    received: float
    to_come: float
    overdue: float
    loss_to_come: float  # the expected credit loss, undiscounted
    late_balance: float
    closed_share: float
    interest_rate: float
    earned: float
    promised: float | None
    earned_where_promised: float | None
    irr: float | None


class Vintage(Totals):
    vintage: str


class Arrears(TypedDict):
    months_behind: int
    balance: float
    overdue: float
    loans: int


class Missing(TypedDict):
    loans: int
    amount: float
    first_ids: list[str]


class Holdings(TypedDict):
    whole_book: bool
    as_of: str
    not_in_book: Missing
    total: Totals | None
    statuses: dict[str, int]
    arrears: list[Arrears]
    vintages: list[Vintage]


def account(stakes: Any, book: Any, forecast: Forecast) -> Holdings:
    """For an investor's stakes (`loan_id, amount`), or with None for every loan of the book in full.

    `earned` is the return over a loan's whole life: its cash so far, plus what it is still expected to pay.
    `promised` is the stakes' `expected_return`, or failing that the book's, if it has such a column.
    """
    book = as_book(book)
    missing = pl.DataFrame(schema={"loan_id": pl.String, "amount": pl.Float64})
    if stakes is None:
        notes = book.with_columns(stake="amount", promised=pl.coalesce(pl.lit(None, pl.Float64), "^expected_return$"))
    else:
        stakes = valid_stakes(stakes)
        notes, missing = held_notes(stakes, book), stakes.join(book.select("loan_id"), on="loan_id", how="anti")
    absent = missing["loan_id"].unique().sort()
    result: Holdings = {
        "whole_book": stakes is None,
        "as_of": str(snapshot_date(book)),
        "not_in_book": {
            "loans": len(absent),
            "amount": round(float(missing["amount"].sum()), 2),
            "first_ids": absent.head(NAMED_MISSING).to_list(),
        },
        "total": None,
        "statuses": {},
        "arrears": [],
        "vintages": [],
    }
    if notes.is_empty():
        return result

    parts = []
    cash_by_issue: dict[int, Floats] = defaultdict(lambda: np.zeros(0))
    for part, cash in valued(notes, forecast):
        parts.append(
            part.select("status", "issue_date", "months_behind", pl.col(pl.Float64), issued=month("issue_date"))
        )
        issued = parts[-1]["issued"].to_numpy()
        for start in np.unique(issued):
            cash_by_issue[start] = added(cash_by_issue[start], cash[issued == start].sum(axis=0))
    figures = pl.concat(parts)

    day = pl.col("issue_date").dt
    by_quarter = max(cash_by_issue) - min(cash_by_issue) < 36
    vintage = pl.format("{} Q{}", day.year(), day.quarter()) if by_quarter else day.year().cast(pl.String)
    vintages = figures.with_columns(vintage=vintage).partition_by("vintage", as_dict=True)
    late = figures.filter(pl.col("status") == "late").group_by(
        pl.col("months_behind").clip(upper_bound=LONGEST_ARREARS)
    )
    arrears = late.agg(pl.col("balance", "overdue").sum().round(2), loans=pl.len()).sort("months_behind")
    return result | {
        "total": _totals(figures, cash_by_issue),
        "statuses": dict(figures["status"].value_counts().sort("status").iter_rows()),
        "arrears": cast(list[Arrears], arrears.to_dicts()),
        "vintages": [Vintage(vintage=key[0], **_totals(vintages[key], cash_by_issue)) for key in sorted(vintages)],
    }


def _totals(figures: pl.DataFrame, cash_by_issue: dict[int, Floats]) -> Totals:
    stake, has_promise = pl.col("stake"), pl.col("promised").is_not_null()
    totals = figures.select(
        pl.len().alias("loans"),
        stake.sum().round(2).alias("invested"),
        pl.col("balance", "received", "to_come", "overdue", "loss_to_come").sum().round(2),
        late_balance=pl.col("balance").filter(pl.col("status") == "late").sum().round(2),
        closed_share=stake.filter(~RUNNING).sum() / stake.sum(),
        interest_rate=stake.dot("interest_rate") / stake.sum(),
        earned=stake.dot("earned") / stake.sum(),
        promised=stake.dot("promised") / stake.filter(has_promise).sum(),
        earned_where_promised=(stake * pl.col("earned")).filter(has_promise).sum() / stake.filter(has_promise).sum(),
    )
    outlays = sorted(figures.group_by("issued").agg(stake.sum()).iter_rows())
    calendar: Floats = np.zeros(0)
    for issued, outlay in outlays:
        calendar = added(calendar, np.r_[np.zeros(issued - outlays[0][0]), -outlay, cash_by_issue[issued]])
    rate = irr(calendar)
    return cast(Totals, totals.fill_nan(None).row(0, named=True) | {"irr": rate if np.isfinite(rate) else None})
