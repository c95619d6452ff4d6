"""Judging chances of default on a book whose loans may still be running.

Labels are shares of a default, because a late loan counts by its chance.
"""

import numpy as np
import polars as pl
from scipy.special import betainc, xlogy

from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.schedule import Floats
from lendfolio.loans.timeline import MONTHS_SEEN, month

# How long a loan could have been watched. It must not depend on how the loan ended: early defaults close first.
WINDOW = (month("observed_until") - month("issue_date")).clip(0, pl.col("term_months"))


def expected_by_now(book: pl.DataFrame, lifetimes: Lifetimes) -> Floats:
    """The chance of a default within each loan's window: what to compare with `default_chance`."""
    window = book.select(pl.max_horizontal(WINDOW, MONTHS_SEEN)).to_series().to_numpy()
    return np.einsum("ij,ij->i", lifetimes.default, np.arange(lifetimes.default.shape[1]) < window[:, None]).astype(
        float
    )


def log_losses(defaulted: Floats, chance: Floats) -> Floats:
    chance = np.clip(chance, 1e-7, 1 - 1e-7)
    return -xlogy(defaulted, chance) - xlogy(1 - defaulted, 1 - chance)


def roc(defaulted: Floats, score: Floats, survived: Floats | None = None) -> tuple[Floats, Floats]:
    """The shares of good and of defaulted loans that score above each threshold."""
    _, rank = np.unique(-score, return_inverse=True)
    good, bad = (
        np.r_[0, np.bincount(rank, w).cumsum()] for w in (1 - defaulted if survived is None else survived, defaulted)
    )
    with np.errstate(invalid="ignore"):
        return good / good[-1], bad / bad[-1]


def auc(defaulted: Floats, score: Floats, survived: Floats | None = None) -> float:
    good, bad = roc(defaulted, score, survived)
    return float(np.trapezoid(bad, good))


def auc_error(area: float, defaults: float, others: float) -> float:
    """Hanley and McNeil's standard error."""
    spread = (defaults - 1) * (area / (2 - area) - area**2) + (others - 1) * (2 * area**2 / (1 + area) - area**2)
    return float(np.sqrt(max(area * (1 - area) + spread, 0) / (defaults * others)))


def calibration(judged: pl.DataFrame, by: pl.Expr) -> list[dict]:
    """Defaults against `expected` in each group. A small Jeffreys p-value means that risk was understated."""
    groups = judged.filter(pl.col("expected") > 0).group_by(group=by.cast(pl.String).fill_null("none"))
    table = groups.agg(loans=pl.len(), defaults=pl.col("default_chance").sum(), expected=pl.col("expected").mean())
    loans, defaults, expected = (table[name].to_numpy() for name in ("loans", "defaults", "expected"))
    jeffreys = betainc(defaults + 0.5, loans - defaults + 0.5, expected)
    table = table.with_columns(observed=defaults / loans, jeffreys=jeffreys)
    return table.with_columns(pl.col(pl.Float64).round(6)).sort("group").to_dicts()
