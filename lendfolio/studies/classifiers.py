"""The classifiers that Makokha et al. (2024) compare, and their two ways of putting a clustering first."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from lendfolio.loans.arrays import Floats
from lendfolio.risk.clusters import FIT_ROWS, gaussian_mixture

SVM_ROWS = 8000  # its cost grows with their square
LOANS_PER_PROTOTYPE = 20
FEWEST_PROTOTYPES, MOST_PROTOTYPES = 10, 1000


class LinearExperts:
    """The paper's model: y = Σ_k g_k w_k·x with g = softmax(a_k·x), fitted by penalised squared error."""

    def __init__(self, experts: int = 3, penalty: float = 20.0, seed: int = 0) -> None:
        self.experts, self.penalty, self.seed = experts, penalty, seed

    def fit(self, x: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        x, weight = np.c_[x, np.ones(len(x))], np.ones(len(x)) if sample_weight is None else sample_weight
        # An expert's weights are chances and the gate's are log-odds, which are about ten times as large.
        penalty = self.penalty * np.array([10, 0.1])[:, None, None] * (np.arange(x.shape[1]) < x.shape[1] - 1)

        def objective(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(2, self.experts, -1)
            outputs, gate, mixed = self._forward(weights, x)
            error = weight * (mixed - y)
            gradient = np.stack([gate * error, gate * (outputs - mixed) * error]) @ x + penalty * weights
            return error @ (mixed - y) + np.sum(penalty * weights**2), 2 * gradient.ravel()

        start = 0.01 * np.random.default_rng(self.seed).standard_normal(2 * self.experts * x.shape[1])
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 300, "ftol": 1e-7})
        self.weights_ = found.x.reshape(2, self.experts, -1)
        return self

    def predict_proba(self, x: Floats) -> Floats:
        """A linear output can leave the range of a chance, so it is clipped."""
        chance = self._forward(self.weights_, np.c_[x, np.ones(len(x))])[2].clip(0.005, 0.995)
        return np.c_[1 - chance, chance]

    @staticmethod
    def _forward(weights: Floats, x: Floats) -> tuple[Floats, Floats, Floats]:
        outputs, scores = weights @ x.T
        gate = softmax(scores, axis=0)
        return outputs, gate, (gate * outputs).sum(axis=0)


def peers(seed: int) -> dict[str, Any]:
    """Unfitted, and regularised as a credit team would: a library's unpruned tree would be a straw man."""

    def calibrated(classifier: Any, splits: int) -> CalibratedClassifierCV:
        return CalibratedClassifierCV(classifier, cv=StratifiedShuffleSplit(splits, test_size=0.25, random_state=seed))

    return {
        "Logistic regression": LogisticRegression(C=0.1, max_iter=500),
        "Decision tree": DecisionTreeClassifier(max_depth=6, min_weight_fraction_leaf=0.02, random_state=seed),
        "SVM": calibrated(SVC(), 3),
        "Random forest": RandomForestClassifier(150, min_weight_fraction_leaf=0.002, random_state=seed),
        "AdaBoost": calibrated(AdaBoostClassifier(n_estimators=80, random_state=seed), 1),
        "Gradient boosting": HistGradientBoostingClassifier(
            learning_rate=0.04, max_iter=200, max_depth=3, l2_regularization=10, early_stopping=False, random_state=seed
        ),
        "Mixture of linear experts": LinearExperts(seed=seed),
    }


class Prototypes(NamedTuple):
    """The most typical loan of each cluster, where each outcome is clustered alone and keeps its true weight.

    A cluster's mean would be no loan at all, and trees learn to tell the outcomes by how their means were averaged.
    """

    rows: np.ndarray
    weights: Floats  # the loans that each stands for

    @classmethod
    def of(cls, x: Floats, y: np.ndarray, seed: int) -> Self:
        parts, in_all = [], min(len(y) / LOANS_PER_PROTOTYPE, MOST_PROTOTYPES)
        for label in (0, 1):
            members = np.random.default_rng(seed).permutation(np.flatnonzero(y == label))
            rows = members[:FIT_ROWS]
            count = min(max(round(in_all * members.size / len(y)), FEWEST_PROTOTYPES), rows.size)
            options: dict[str, Any] = {"covariance_type": "spherical", "max_iter": 10}
            mixture = gaussian_mixture(x[rows], count, seed, **options)
            parts.append((rows[pairwise_distances_argmin(mixture.means_, x[rows])], mixture.weights_ * members.size))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))
