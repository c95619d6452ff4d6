"""The scores of a classifier, each with half its 95% interval."""

from typing import NamedTuple

import numpy as np
from sklearn import metrics

from lendfolio.loans.arrays import Floats
from lendfolio.risk.metrics import auc_error, log_losses

Z = 1.96


class Estimate(NamedTuple):
    value: float
    margin: float


def classification_scores(defaulted: np.ndarray, chance: Floats) -> dict[str, Estimate]:
    """A loan is called a default at a chance above one half. A score that no loan counts towards is NaN."""
    called, defaults = (chance > 0.5).astype(int), defaulted.sum()
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        defaulted, called, average="binary", zero_division=np.nan
    )
    # F1 = 2J / (1 + J), where J is the share of the loans defaulted or called that are both.
    both = f1 / (2 - f1)
    f1_margin = 2 / (1 + both) ** 2 * _of_share(both, (defaulted | called).sum())
    area = metrics.roc_auc_score(defaulted, chance)
    return {
        "accuracy": Estimate(metrics.accuracy_score(defaulted, called), _of_mean(called == defaulted)),
        "precision": Estimate(precision, _of_share(precision, called.sum())),
        "recall": Estimate(recall, _of_share(recall, defaults)),
        "F1": Estimate(f1, f1_margin),
        "MSE": Estimate(metrics.brier_score_loss(defaulted, chance), _of_mean((chance - defaulted) ** 2)),
        "AUC": Estimate(area, Z * auc_error(area, defaults, len(defaulted) - defaults)),
        "log loss": Estimate(
            metrics.log_loss(defaulted, chance.clip(1e-7, 1 - 1e-7)), _of_mean(log_losses(defaulted, chance))
        ),
    }


def change_in_squared_error(defaulted: np.ndarray, before: Floats, after: Floats) -> Estimate:
    """As a share of the error before. Both are on the same loans, so the margin is that of paired differences."""
    old, new = (before - defaulted) ** 2, (after - defaulted) ** 2
    ratio = new.mean() / old.mean()
    return Estimate(ratio - 1, _of_mean(new - ratio * old) / old.mean())


def _of_mean(values: np.ndarray) -> float:
    return Z * values.std() / np.sqrt(len(values))


def _of_share(share: float, count: int) -> float:
    return Z * np.sqrt(share * (1 - share) / count) if count else np.nan
