"""The champion against the loan-months that it never saw. Decay shows within months, long before loans mature."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import polars as pl
from scipy.special import ndtri

from lendfolio.loans.timeline import as_book, as_table, first_day, month
from lendfolio.monitoring.findings import CheckResult, DefaultsAtAge, Performance
from lendfolio.monitoring.loan_months import loan_months, running_after
from lendfolio.risk import metrics
from lendfolio.risk.sample import comparable
from lendfolio.settings.history import HistorySettings
from lendfolio.settings.monitoring import MonitoringSettings

if TYPE_CHECKING:
    from lendfolio.valuation.bundle import Bundle

LONGEST_WINDOW = 12  # months
MIN_EXPECTED = 10  # defaults; with fewer, the normal approximation fails
LEVEL_ERRORS = (0.03, 0.08)  # the least and the most by which even a right model misses the level of its hazards
POWER = 0.8


class Check(NamedTuple):
    name: str
    observed: float
    expected: float
    error: float  # the standard error of their difference
    worse: int  # the sign of a harmful change, or zero if both are


def performance(bundle: "Bundle", book: Any, settings: MonitoringSettings | None = None) -> Performance:
    """The `verdict` is "degraded" when some check is off by an amount that is both significant and material."""
    settings, book, cut_off = settings or MonitoringSettings(), as_table(book), bundle.model.cut_off
    if book.is_empty():
        return _unjudged("The book has no loans.", cut_off)
    book = as_book(book)
    now = book.select(month("observed_until").max()).item()
    book = comparable(book, HistorySettings().charge_off_lag)
    after = max(cut_off, now - LONGEST_WINDOW)
    result = _unjudged("No month has been seen since the model was trained.", after)
    if running_after(book, after).is_empty():
        return result

    months = loan_months(bundle.model, book, after)
    # A model takes its level from a few months, so it is as unsure as a count of so many months' defaults.
    due_then = bundle.model.level_months * months["hazard"].to_numpy().sum() / months["month"].n_unique()
    slack = float(np.clip(due_then**-0.5, *LEVEL_ERRORS))
    rolls = _roll_rates(bundle.arrears, book, now - cut_off, slack)
    checks = [*_default_counts(months, now, slack), *_fit(months, slack), *rolls]
    # The checks share one budget of false alarms.
    bar = -ndtri(settings.significance / (2 * max(len(checks), 1)))
    rows = [_judged(check, bar, settings.material) for check in checks]
    whole = _count("", months, slack)
    detectable = (bar + ndtri(POWER)) * whole.error / whole.expected
    ages = months.group_by(age=(pl.col("age") - 1) // 3 * 3 + 1).agg(
        observed=pl.sum("defaulted"), expected=pl.sum("hazard")
    )
    by_age = ages.with_columns(error=pl.col("expected").sqrt()).sort("age").with_columns(pl.col(pl.Float64).round(3))
    result |= {
        "loan_months": months.height,
        "checks": rows,
        "by_age": cast(list[DefaultsAtAge], by_age.to_dicts()),
        "detectable": round(detectable, 4),
    }

    if failed := [row for row in rows if row["degraded"]]:
        reason = "; ".join(f"{row['check']}: {row['change']:+.0%} ± {row['change_error']:.0%}" for row in failed[:3])
        return result | {"verdict": "degraded", "reason": f"Against the model's expectation: {reason}."}
    reach = f"A change in defaults of {detectable:.0%} or more would have been seen."
    if whole.expected < MIN_EXPECTED or detectable > 0.5:
        return result | {
            "verdict": "too little data",
            "reason": f"Only {whole.expected:.0f} defaults were due. {reach}",
        }
    return result | {"verdict": "sound", "reason": f"No check is off by a significant and material amount. {reach}"}


def _unjudged(reason: str, after: int) -> Performance:
    return Performance(
        verdict="too little data",
        reason=reason,
        since=str(first_day(after + 1)),
        loan_months=0,
        checks=[],
        by_age=[],
        detectable=None,
    )


def _judged(check: Check, bar: float, material: float) -> CheckResult:
    gap = check.observed - check.expected
    harm = gap * check.worse if check.worse else abs(gap)
    return {
        "check": check.name,
        "observed": round(check.observed, 4),
        "expected": round(check.expected, 4),
        "change": round(gap / check.expected, 4),
        "change_error": round(check.error / check.expected, 4),
        "degraded": bool(harm > bar * check.error and harm > material * check.expected),
    }


def _count(name: str, months: pl.DataFrame, slack: float) -> Check:
    observed, expected, squares = months.select(
        pl.sum("defaulted"), pl.sum("hazard"), squares=(pl.col("defaulted") ** 2).sum()
    ).row(0)
    # Late loans are many small events, which vary less than a few whole ones. Counts are skewed, hence the mean.
    variance = (squares + 1) / (observed + 1) * (expected + max(observed, expected)) / 2
    return Check(name, observed, expected, float(np.sqrt(variance + (slack * expected) ** 2)), 0)


def _default_counts(months: pl.DataFrame, now: int, slack: float) -> Iterator[Check]:
    """A recent change, or one in new loans alone, would be diluted in the whole window."""
    windows = {
        "defaults": pl.lit(True),
        **{f"defaults in the last {span} months": pl.col("month") > now - span for span in (3, 6)},
        **{f"defaults of loans under {span} months old": pl.col("issued") > now - span for span in (9, 15)},
    }
    sizes = set()
    for name, window in windows.items():
        check = _count(name, part := months.filter(window), slack)
        if part.height not in sizes and check.expected >= MIN_EXPECTED:
            sizes.add(part.height)
            yield check


def _fit(months: pl.DataFrame, slack: float) -> Iterator[Check]:
    """Ranking and likelihood, against what they would be on these very loans if the hazards were true."""
    defaulted, hazard = months["defaulted"].to_numpy(), months["hazard"].to_numpy()
    if min(defaulted.sum(), hazard.sum()) < MIN_EXPECTED:
        return
    due = metrics.auc(hazard, hazard)
    error = metrics.auc_error(due, defaulted.sum(), months.height)
    yield Check("ranking (Gini)", 2 * metrics.auc(defaulted, hazard) - 1, 2 * due - 1, 2 * error, -1)
    loss, loss_due = (metrics.log_losses(outcome, hazard).sum() for outcome in (defaulted, hazard))
    variance = hazard * (1 - hazard) @ np.log(hazard / (1 - hazard)) ** 2 + (slack * loss_due) ** 2
    yield Check("log loss", float(loss), float(loss_due), float(np.sqrt(variance)), 1)


def _roll_rates(arrears: pl.DataFrame, book: pl.DataFrame, months_since: int, slack: float) -> Iterator[Check]:
    """Of the loans that were late when the model was trained, how many have not paid since."""
    then = arrears.join(book.select("loan_id", now="default_chance", paid_now="months_paid"), "loan_id")
    chance = then["default_chance"].to_numpy()
    if months_since > 0 and chance.sum() >= MIN_EXPECTED:
        rolled = then.filter(pl.col("paid_now") == pl.col("months_paid"))["now"].to_numpy().sum()
        error = np.sqrt(chance @ (1 - chance) + (slack * chance.sum()) ** 2)
        yield Check("late loans rolling to default", float(rolled), float(chance.sum()), float(error), 1)
