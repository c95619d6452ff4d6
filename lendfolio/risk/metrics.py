"""Judging chances of default on a book whose loans may still be running.

Labels are shares of a default, because a late loan counts by its chance.
"""

from typing import cast

import numpy as np
import polars as pl
from scipy.special import betainc, xlogy

from lendfolio.loans.arrays import Floats
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.timeline import MONTHS_SEEN, month
from lendfolio.risk.card import CalibrationGroup

# How long a loan could have been watched. It must not depend on how the loan ended: early defaults close first.
WINDOW = (month("observed_until") - month("issue_date")).clip(0, pl.col("term_months"))
EQUAL_MONTHS = 6


def expected_by_now(book: pl.DataFrame, lifetimes: Lifetimes) -> Floats:
    """The chance of a default within each loan's window: what to compare with `default_chance`."""
    window = book.select(pl.max_horizontal(WINDOW, MONTHS_SEEN)).to_series().to_numpy()
    return np.einsum("ij,ij->i", lifetimes.default, np.arange(lifetimes.default.shape[1]) < window[:, None]).astype(
        float
    )


def among_equals(book: pl.DataFrame, score: str) -> Floats:
    """Each loan's rank, from 0 to 1, among those watched about as long. All that have run their term are equals.

    Older loans have had longer to default, so any score that has drifted over time would otherwise seem to rank them.
    """
    equals = pl.when(pl.col("term_months") > WINDOW).then(WINDOW // EQUAL_MONTHS)
    return book.select(((pl.col(score).rank() - 0.5) / pl.len()).over(equals)).to_series().to_numpy()


def log_losses(defaulted: Floats, chance: Floats) -> Floats:
    """One for each loan, as a paired test needs them."""
    chance = np.clip(chance, 1e-7, 1 - 1e-7)
    return -xlogy(defaulted, chance) - xlogy(1 - defaulted, 1 - chance)


def as_weighted_labels(defaulted: Floats, score: Floats) -> tuple[np.ndarray, Floats, Floats]:
    """Labels, scores and weights for `sklearn.metrics`. A late loan becomes two rows, one for each ending."""
    weights = np.r_[1 - defaulted, defaulted]
    rows = np.flatnonzero(weights)
    return rows >= len(defaulted), score[rows % len(defaulted)], weights[rows]


def roc(defaulted: Floats, score: Floats) -> tuple[Floats, Floats]:
    """The shares of good and of defaulted loans that score above each threshold."""
    from sklearn.metrics import roc_curve

    labels, scores, weights = as_weighted_labels(defaulted, score)
    good, bad, _ = roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    return good, bad


def auc(defaulted: Floats, score: Floats) -> float:
    from sklearn.metrics import auc as area_under

    return float(area_under(*roc(defaulted, score)))


def brier(defaulted: Floats, chance: Floats) -> float:
    from sklearn.metrics import brier_score_loss

    labels, chances, weights = as_weighted_labels(defaulted, chance)
    return float(brier_score_loss(labels, chances.clip(0, 1), sample_weight=weights, pos_label=True))


def auc_error(area: float, defaults: float, others: float) -> float:
    """Hanley and McNeil's standard error."""
    spread = (defaults - 1) * (area / (2 - area) - area**2) + (others - 1) * (2 * area**2 / (1 + area) - area**2)
    return float(np.sqrt(max(area * (1 - area) + spread, 0) / (defaults * others)))


def calibration(judged: pl.DataFrame, by: pl.Expr) -> list[CalibrationGroup]:
    """Defaults against `expected` in each group. A small Jeffreys p-value means that risk was understated."""
    groups = judged.filter(pl.col("expected") > 0).group_by(group=by.cast(pl.String).fill_null("none"))
    table = groups.agg(loans=pl.len(), defaults=pl.col("default_chance").sum(), expected=pl.col("expected").mean())
    loans, defaults, expected = (table[name].to_numpy() for name in ("loans", "defaults", "expected"))
    jeffreys = betainc(defaults + 0.5, loans - defaults + 0.5, expected)
    table = table.with_columns(observed=defaults / loans, jeffreys=jeffreys)
    return cast(list[CalibrationGroup], table.with_columns(pl.col(pl.Float64).round(6)).sort("group").to_dicts())
