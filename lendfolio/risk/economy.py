"""How much the economy moves a book's defaults, estimated from the book itself.

With y_t the log of month t's defaults over those that the loans' ages would explain,

    y_t = level + x_t + noise × ε_t + sampling error,      x_t = memory × x_(t−1) + drift × η_t,

where ε and η are standard normal. The state x is the economy, and lasts; the noise, such as a lender's batch of
charge-offs, says nothing of the months ahead. Each is averaged over its posterior, so one more month moves it little.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import softmax

from lendfolio.loans.arrays import Floats
from lendfolio.loans.timeline import MONTHS_SEEN, month

AGE_BANDS = (2, 3, 4, 6, 9, 12, 18, 24, 36)
LATEST_MONTHS = 120
MOST_UNSETTLED = 4  # months
ROUNDS = 20
LEVEL_VARIANCE = 4.0  # wide enough to say nothing
# The prior of each spread is log-normal: within a factor of two of the usual one, two times in three.
USUAL_DRIFT, USUAL_NOISE, LOG_DOUBT = 0.15, 0.2, np.log(2)
DOUBTS = np.linspace(-3, 2, 8)  # in those factors, the spreads that are tried


class Volatility(NamedTuple):
    """Standard deviations in log hazard, for one month."""

    drift: float
    noise: float


def volatility(book: pl.DataFrame, memory: float) -> Volatility:
    months, defaults, expected = _defaults_by_month(book)
    surprise, sampling = np.log((defaults + 0.5) / (expected + 0.5)), 1 / (expected + 0.5)
    lasting = memory ** np.abs(months[:, None] - months) / (1 - memory**2)

    def log_likelihood(drift: float, noise: float) -> float:
        covariance = LEVEL_VARIANCE + drift**2 * lasting + np.diag(noise**2 + sampling)
        misfit = surprise @ np.linalg.solve(covariance, surprise) + np.linalg.slogdet(covariance)[1]
        return float(-misfit / 2)

    doubts = np.array(list(product(DOUBTS, repeat=2)))
    pairs = np.exp(LOG_DOUBT * doubts) * (USUAL_DRIFT, USUAL_NOISE)
    means = softmax([log_likelihood(*pair) for pair in pairs] - (doubts**2).sum(axis=1) / 2) @ pairs
    return Volatility(*means.round(4).tolist())


def _defaults_by_month(book: pl.DataFrame) -> tuple[np.ndarray, Floats, Floats]:
    """The calendar months in which loans ran, their defaults, and those expected at the book's hazards by age."""
    issued, seen, defaulted = (
        column.to_numpy() for column in book.select(month("issue_date"), MONTHS_SEEN, "default_chance")
    )
    shape = (np.ptp(issued) + 1, seen.max() + 1)
    cell = np.ravel_multi_index((issued - issued.min(), seen), shape)
    ended, defaults = (np.bincount(cell, weights, np.prod(shape)).reshape(shape) for weights in (None, defaulted))
    running = ended[:, ::-1].cumsum(axis=1)[:, ::-1]
    vintage, age = np.nonzero(running * (np.arange(shape[1]) > 0))
    defaults, running, band = defaults[vintage, age], running[vintage, age], np.digitize(age, AGE_BANDS)

    months, place = np.unique(vintage + age, return_inverse=True)
    observed: np.ndarray = np.bincount(place, defaults)
    factor = np.ones(len(months))
    for _ in range(ROUNDS):  # old ages are seen only in late months, so neither effect can be measured alone
        hazard = np.bincount(band, defaults) / np.maximum(np.bincount(band, running * factor[place]), 1e-9)
        expected: np.ndarray = np.bincount(place, running * hazard[band])
        factor = (observed + 1) / (expected + 1)
    # The last months hold late loans' assumed chances, which would pass a lender's way of reporting for a swing.
    unsettled = min(book.select(pl.max("months_behind")).item(), MOST_UNSETTLED, len(months) - 1)
    settled = slice(-LATEST_MONTHS - unsettled, -unsettled or None)
    return months[settled], observed[settled], expected[settled]
