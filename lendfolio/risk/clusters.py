"""Kinds of borrower, found by a Gaussian mixture."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from scipy.special import softmax

from lendfolio.risk.encoder import Encoder

if TYPE_CHECKING:
    from sklearn.mixture import GaussianMixture

FIT_ROWS = 30_000  # more would not raise the likelihood
CHOICE_ROWS = 4_000
MOST_CLUSTERS = 6
MOST_DIMENSIONS = 12
MIN_DISTINCT_VALUES = 10  # a Gaussian collapses onto the ties of a count
PREFERRED = """credit_score annual_income debt_to_income requested_amount revolving_utilisation revolving_balance
credit_history_months employment_years open_accounts total_accounts interest_rate""".split()


@dataclass(frozen=True)
class Clusters:
    """A fitted mixture over some of the encoder's slopes, kept as plain numbers."""

    slopes: list[int]
    weights: np.ndarray
    means: np.ndarray
    precision_factors: np.ndarray

    @classmethod
    def fit(cls, book: pl.DataFrame, encoder: Encoder, count: int | None = None, seed: int = 0) -> Self:
        """With no `count`, clusters are added for as long as Akaike's criterion expects a better fit to new loans."""
        slopes = cluster_slopes(encoder)
        sample = book.sample(min(FIT_ROWS, book.height), seed=seed, shuffle=True)
        points = encoder.transform(encoder.table(sample))[slopes].T.astype(np.float64)
        few = points[:CHOICE_ROWS]
        mixture = gaussian_mixture(few, count or 1, seed)
        while count is None and mixture.n_components < MOST_CLUSTERS:
            larger = gaussian_mixture(few, mixture.n_components + 1, seed)
            if larger.aic(few) >= mixture.aic(few):
                break
            mixture = larger
        start = {"weights_init": mixture.weights_, "means_init": mixture.means_, "precisions_init": mixture.precisions_}
        mixture = gaussian_mixture(points, mixture.n_components, seed, **start)
        order = np.argsort(-mixture.weights_)
        return cls(slopes, mixture.weights_[order], mixture.means_[order], mixture.precisions_cholesky_[order])

    def __len__(self) -> int:
        return len(self.weights)

    def log_densities(self, design: np.ndarray) -> np.ndarray:
        """Clusters × loans: the log of each cluster's weight times its density."""
        factors = self.precision_factors.transpose(0, 2, 1)
        distance = factors @ design[self.slopes] - factors @ self.means[:, :, None]
        scale = np.log(self.weights * np.linalg.det(factors)) - len(self.slopes) / 2 * np.log(2 * np.pi)
        return scale[:, None] - 0.5 * np.einsum("kdn,kdn->kn", distance, distance)

    def posteriors(self, design: np.ndarray) -> np.ndarray:
        return softmax(self.log_densities(design), axis=0).astype(np.float32)

    def state(self) -> dict[str, Any]:
        return dict(vars(self))


def cluster_slopes(encoder: Encoder) -> list[int]:
    """The borrower's continuous, filled-in figures, or in a book with few of those, whatever numbers it has."""
    names = list(encoder.numbers)
    smooth = [name for name, number in encoder.numbers.items() if len(number.values) >= MIN_DISTINCT_VALUES]
    preferred = [name for name in PREFERRED if name in smooth]
    chosen = preferred if len(preferred) >= 4 else smooth or names
    return [names.index(name) for name in chosen[:MOST_DIMENSIONS]]


def gaussian_mixture(points: np.ndarray, count: int, seed: int, **start: np.ndarray) -> "GaussianMixture":
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture
    from threadpoolctl import threadpool_limits

    # One thread gives the same sums on every machine, and on matrices this narrow it is no slower.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return GaussianMixture(count, reg_covar=0.05, random_state=seed, **start).fit(points)
