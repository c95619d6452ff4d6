"""The loans to learn from. A book that was filtered by how its loans turned out is corrected, or refused."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtr

from lendfolio.errors import ModelError
from lendfolio.loans import observe, restrict
from lendfolio.loans.history import HistorySettings
from lendfolio.loans.timeline import DEFAULTED, LAST_PAID_MONTH, LISTED, MONTHS_SEEN, REPAID, RUNNING, first_day, month
from lendfolio.risk.metrics import WINDOW

MIN_LOANS, MIN_DEFAULTS = 100, 10
RECENT = 3  # months
LEAST_SURVIVAL = 0.375  # over those months: in no whole book do more than 28% of the running loans end each month
SIGNIFICANCE = 0.001
WHOLE_BOOK = "Export the book whole: running, repaid and defaulted loans alike, with no condition on how they ended."

CURRENT = pl.col("status") == "current"  # a filtered book may keep its late loans, as bad ones


class Sample(NamedTuple):
    book: pl.DataFrame
    correction: str | None = None  # what was left out and why, for the card


def learning_sample(loans: pl.DataFrame, history: HistorySettings) -> Sample:
    """The book that the settings ask for, corrected before it is rewound and again if a condition has filtered it."""
    loans, correction = corrected(loans, history.charge_off_lag)
    book = restrict(observe(loans, history), history)
    if history.where:
        book, further = corrected(book, history.charge_off_lag)
        correction = correction or further
    return Sample(book, correction)


def corrected(loans: pl.DataFrame, lag: int) -> Sample:
    """Of a book of closed loans only, the vintages that had run their term; of any other, every loan.

    A younger loan is in such a book only if it ended early, so the others of its vintage are missing.
    """
    if (ending := _last_month(loans)) is None:
        return Sample(loans)
    is_certain = _lacks_running_loans(loans, ending, lag)
    if not is_certain and loans.select(CURRENT.any()).item():
        return Sample(loans)
    kept = _matured(loans, ending, lag)
    if not is_certain and _would_still_run(loans, kept, ending) < -np.log(SIGNIFICANCE):
        return Sample(loans)
    defaults = kept.select(DEFAULTED.sum()).item()
    if kept.height >= MIN_LOANS and defaults >= MIN_DEFAULTS:
        return Sample(
            kept,
            f"The book has only closed loans, so only the {kept.height:,} are used whose vintages had run their "
            f"term by {first_day(ending):%B %Y}. The other {loans.height - kept.height:,} are in it only because they "
            "ended early.",
        )
    if not is_certain:
        return Sample(loans)
    raise ModelError(
        f"The book has only closed loans: those still running in {first_day(ending):%B %Y} are missing, and the rest "
        f"are mostly early defaults and prepayments. Vintages that had run their term could correct that, but it takes "
        f"{MIN_LOANS} such loans with {MIN_DEFAULTS} defaults, and it has {kept.height:,} with {defaults:,}. "
        f"{WHOLE_BOOK}"
    )


def comparable(book: pl.DataFrame, lag: int) -> pl.DataFrame:
    """The loans that a model can fairly be checked against, however few."""
    ending = _last_month(book)
    return _matured(book, ending, lag) if ending and _lacks_running_loans(book, ending, lag) else book


def require_evidence(book: pl.DataFrame) -> None:
    """Stop unless the book shows enough of both endings, in proportions that could be true."""
    seen = book.lazy().filter(WINDOW > 0)
    loans, defaults, repaid, late = (
        seen.select(pl.len(), a=DEFAULTED.sum(), b=REPAID.sum(), c=(pl.col("status") == "late").sum()).collect().row(0)
    )
    if cause := _missing_outcome(book):
        raise ModelError(f"{cause} {WHOLE_BOOK}")
    if loans < MIN_LOANS or min(defaults, loans - defaults) < MIN_DEFAULTS:
        raise ModelError(
            f"Too little history to learn from: {loans:,} loans have been observed, with {defaults:,} defaults "
            f"({repaid:,} are repaid, and {late:,} are late, which is not yet a default). It takes {MIN_LOANS} loans, "
            f"of which {MIN_DEFAULTS} defaulted and {MIN_DEFAULTS} did not. Add older loans, with any closed ones that "
            "were left out, or widen the history's dates and conditions."
        )


def _last_month(loans: pl.DataFrame) -> int | None:
    """In which any loan was issued or paid. A filtered book ends there, whatever snapshot date is stated."""
    return loans.lazy().filter(~LISTED).select(LAST_PAID_MONTH.max()).collect().item()


def _matured(loans: pl.DataFrame, ending: int, lag: int) -> pl.DataFrame:
    return loans.filter(~LISTED, month("issue_date") + pl.col("term_months") + lag <= ending)


def _lacks_running_loans(loans: pl.DataFrame, ending: int, lag: int) -> bool:
    """Loans that have just ended early were running with many others. Are too few of those there?"""
    closed_in = LAST_PAID_MONTH + lag * DEFAULTED.cast(pl.Int32)
    within_term = loans.lazy().filter(month("issue_date") + pl.col("term_months") > ending)
    counts = within_term.select(
        running=CURRENT.sum(), ended=((REPAID | DEFAULTED) & (closed_in > ending - RECENT)).sum()
    )
    running, ended = counts.collect().row(0)
    return bool(bdtr(running, running + ended, LEAST_SURVIVAL) < SIGNIFICANCE)


def _would_still_run(loans: pl.DataFrame, matured: pl.DataFrame, ending: int) -> float:
    """How many of the younger loans would be running if they lasted as long as the matured ones did."""
    term, issued = pl.col("term_months"), month("issue_date")
    lasted = matured.select((LAST_PAID_MONTH - issued).sort()).to_series().to_numpy()
    elapsed = loans.filter(~LISTED, issued + term > ending).select(ending - issued).to_series().to_numpy()
    return float((len(lasted) - np.searchsorted(lasted, elapsed, "right")).sum() / max(len(lasted), 1))


def _missing_outcome(book: pl.DataFrame) -> str | None:
    """Which kind of closed loan has been taken out, if the rest of the book shows it."""
    behind, is_past_term = pl.col("months_behind"), pl.col("term_months") <= WINDOW
    figures = book.lazy().select(
        running=RUNNING.sum(),
        repaid=REPAID.sum(),
        defaulted=DEFAULTED.sum(),
        # Loans two to four months behind are three months' worth of the defaults to come.
        monthly_defaults=pl.col("default_chance").filter(behind.is_between(2, 4)).sum() / 3,
        stopped=(DEFAULTED | (behind > 4)).sum(),
        # The months in which a default would have been charged off by now.
        settled_months=pl.min_horizontal(MONTHS_SEEN, WINDOW - 6).clip(lower_bound=0).sum(),
        past_term=is_past_term.sum(),
        repaid_past_term=(is_past_term & REPAID).sum(),
    )
    found = figures.collect().row(0, named=True)
    due = found["monthly_defaults"] / max(found["running"], 1) * found["settled_months"]
    if due >= 3 * MIN_DEFAULTS and found["monthly_defaults"] >= 2 and found["stopped"] < due / 10:
        if not found["repaid"]:
            return f"The book seems to have only running loans: none is repaid, and {found['defaulted']:,} defaulted."
        return (
            f"The charged-off loans seem to have been removed: loans are falling behind at a pace that would have made "
            f"about {due:,.0f} defaults, and the book has {found['defaulted']:,}."
        )
    if found["past_term"] >= 2 * MIN_DEFAULTS and found["repaid_past_term"] < found["past_term"] / 10:
        return (
            f"The repaid loans seem to have been removed: of the {found['past_term']:,} loans past their term, "
            f"{found['repaid_past_term']:,} are repaid."
        )
    return None
