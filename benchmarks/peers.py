"""The usual way to do each step of modelling, and the plain script that strings those together.

python -m benchmarks.peers LOANS LISTINGS FOLDER
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
from sklearn.mixture import GaussianMixture

from benchmarks.portfolio import whole_problem
from benchmarks.reading import with_pandas
from lendfolio.loans import Contract
from lendfolio.loans.features import FEATURES
from lendfolio.portfolio import PortfolioSettings
from lendfolio.reading import read_loans
from lendfolio.risk.clusters import MOST_CLUSTERS, PREFERRED
from lendfolio.validation import RULES, Checks

TREES: dict[str, Any] = {"n_estimators": 500, "learning_rate": 0.02, "num_leaves": 8, "min_child_samples": 100}
TREES |= {"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.5, "reg_lambda": 10, "random_state": 0}


def trees(features: pd.DataFrame, outcome: Any) -> Any:
    kind = lightgbm.LGBMClassifier if outcome.dtype == bool else lightgbm.LGBMRegressor
    return kind(**TREES, verbose=-1).fit(features, outcome)


def for_trees(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def mixture(points: np.ndarray, count: int) -> GaussianMixture:
    return GaussianMixture(count, reg_covar=0.05, random_state=0).fit(points)


def drift_report(reference: pd.DataFrame, current: pd.DataFrame) -> Any:
    from evidently import Report
    from evidently.presets import DataDriftPreset

    with warnings.catch_warnings(action="ignore"):
        return Report([DataDriftPreset()], include_tests=True).run(current, reference)


def plain_script(book_file: Path, listings_file: Path, folder: Path) -> None:
    """One fit of each model, with no search, folds, kernels, registry or versioning."""
    book, listings = with_pandas(book_file), read_loans(listings_file).loans.to_pandas()
    checked = pl.from_pandas(book).with_columns(snapshot_date=pl.max("last_payment_date"))
    book = book.drop(index=Checks(store=folder / "validations").broken_rules(checked, RULES)["at"].to_list())
    del checked

    names = [name for name in FEATURES if name in book and name in listings and book[name].notna().any()]
    features, offered = for_trees(book[names]), for_trees(listings[names])
    numbers = book[[name for name in PREFERRED if name in names]]
    centre, scale = numbers.mean(), numbers.std()
    clusters = mixture(((numbers - centre) / scale).fillna(0).to_numpy(), MOST_CLUSTERS)
    for table in (features, offered):
        table["cluster"] = clusters.predict(((table[numbers.columns] - centre) / scale).fillna(0).to_numpy())

    closed = book["status"].isin(["repaid", "defaulted"])
    cash = 0.99 * (book["paid"] + book["recoveries"] - book["collection_fees"]) / book["amount"]
    earned = (cash - 1) / Contract(book["interest_rate"].to_numpy(), book["term_months"].to_numpy()).scheduled_life()
    chance = trees(features[closed], book["status"][closed] == "defaulted").predict_proba(offered)[:, 1]
    expected = trees(features[closed], earned[closed]).predict(offered)
    scores = pl.DataFrame({"expected_return": expected, "risk": 0.4 * np.sqrt(chance * (1 - chance))})
    scores = scores.with_columns(available=listings["available"].to_numpy())
    whole_problem("HIGHS", scores, PortfolioSettings(target_return=float(np.quantile(expected, 0.75))))
    scores.write_csv(folder / "scores.csv")
    drift_report(book[names], listings[names]).save_html(str(folder / "report.html"))


if __name__ == "__main__":
    plain_script(*map(Path, sys.argv[1:]))
