"""The loans to learn from. A book that was filtered by how its loans turned out is corrected, or refused."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtr, pdtr

from lendfolio.errors import ModelError
from lendfolio.loans import observe, restrict
from lendfolio.loans.history import HistorySettings
from lendfolio.loans.timeline import DEFAULTED, LAST_PAID_MONTH, LISTED, MONTHS_SEEN, REPAID, RUNNING, first_day, month
from lendfolio.risk.metrics import WINDOW

MIN_LOANS, MIN_DEFAULTS = 100, 10
RECENT = 3  # months
LEAST_SURVIVAL = 0.375  # over those months: in no whole book do more than 28% of the running loans end each month
SIGNIFICANCE = 0.001
SLIPS = 2  # rows with a wrong date or status, which must not hide a filter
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
    if not is_certain and not _young_loans_are_missing(loans, ending, lag):
        return Sample(loans)
    kept = _matured(loans, ending, lag)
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
    _require_arrears(book)
    if loans < MIN_LOANS or min(defaults, loans - defaults) < MIN_DEFAULTS:
        raise ModelError(
            f"Too little history to learn from: {loans:,} loans have been observed, with {defaults:,} defaults "
            f"({repaid:,} are repaid, and {late:,} are late, which is not yet a default). It takes {MIN_LOANS} loans, "
            f"of which {MIN_DEFAULTS} defaulted and {MIN_DEFAULTS} did not. Add older loans, with any closed ones that "
            "were left out, or widen the history's dates and conditions."
        )


def _require_arrears(book: pl.DataFrame) -> None:
    """Without its late loans, a live book seems to have had no defaults in its last months."""
    now = month("observed_until").max()
    silent_for = (now - LAST_PAID_MONTH).filter(DEFAULTED)
    figures = book.lazy().select(
        is_rewound=now < month("snapshot_date").max(),
        current=CURRENT.sum(),
        behind=(pl.col("status") == "late").sum() + (silent_for < 4).sum(),
        expected=silent_for.is_between(6, 11).sum() / 2,  # in three months
        month=now,
    )
    is_rewound, current, behind, expected, last_month = figures.collect().row(0)
    if not is_rewound and expected >= MIN_DEFAULTS and behind < expected / 10 and current > 10 * expected:
        raise ModelError(
            f"The late loans seem to have been removed, or are not marked: at the pace of recent defaults about "
            f"{expected:,.0f} or more would be behind, and the book has {behind:,}. {WHOLE_BOOK} If the lender does "
            "not say which loans are late, set history.as_of (--as-of) to "
            f"{first_day(last_month) - timedelta(days=1)}, which leaves out the months whose defaults are unknown."
        )


def _last_month(loans: pl.DataFrame) -> int | None:
    """In which loans were issued or paid. A filtered book ends there, whatever snapshot date is stated."""
    return loans.lazy().filter(~LISTED).select(LAST_PAID_MONTH.top_k(SLIPS + 1).min()).collect().item()


def _matured(loans: pl.DataFrame, ending: int, lag: int) -> pl.DataFrame:
    return loans.filter(~LISTED, month("issue_date") + pl.col("term_months") + lag <= ending)


def _lacks_running_loans(loans: pl.DataFrame, ending: int, lag: int) -> bool:
    """Loans that have just ended early were running with many others. Are too few of those there?"""
    is_closed, closed_in = REPAID | DEFAULTED, LAST_PAID_MONTH + lag * DEFAULTED.cast(pl.Int32)
    within_term = loans.lazy().filter(month("issue_date") + pl.col("term_months") > ending)
    counts = within_term.select(
        running=CURRENT.sum(),
        just_ended=(is_closed & (closed_in > ending - RECENT)).sum(),
        ended_this_year=(is_closed & (closed_in > ending - 12)).sum(),
        life=(closed_in - month("issue_date")).filter(is_closed).mean(),
    )
    running, just_ended, ended_this_year, life = counts.collect().row(0)
    if bdtr(running, running + just_ended, LEAST_SURVIVAL) < SIGNIFICANCE:
        return True
    # A small book of long loans has few endings in any quarter. Had it run off, even at twice the pace of those that
    # closed, its last year would have had fewer.
    survival = np.exp(-2 * 12 / max(life or 0, 1))
    return bool(running <= SLIPS and bdtr(running + SLIPS, running + ended_this_year, survival) < SIGNIFICANCE)


def _young_loans_are_missing(loans: pl.DataFrame, ending: int, lag: int) -> bool:
    """Do the matured vintages show that the younger ones should have more running loans, or more defaults?"""
    loans = loans.select("issue_date", "term_months", "status", "last_payment_date").filter(~LISTED)
    matured = _matured(loans, ending, lag)
    running = loans.select(CURRENT.sum()).item()
    if running > SLIPS or matured.is_empty():
        return False
    # Short loans are repaid months before their defaults are charged off, so there the filter takes out defaults.
    bad, bad_matured = (each.select((~REPAID).sum()).item() for each in (loans, matured))
    chance_of_so_few = bdtr(bad - bad_matured, loans.height - matured.height, bad_matured / matured.height / 2)
    return bool(min(pdtr(running, _would_still_run(loans, matured, ending)), chance_of_so_few) < SIGNIFICANCE)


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
