"""Evidently's report on the comparisons. Importing it takes seconds."""

import warnings
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import pandas as pd
from evidently import DataDefinition, Dataset, Report, Run
from evidently.presets import DataDriftPreset

from lendfolio.monitoring.comparisons import Comparison


class Score(NamedTuple):
    value: float
    drifted: bool


class DriftTable(DataDriftPreset):
    """The preset without its headline, which goes by the share of drifted columns alone and may not be our verdict."""

    def render(self, *arguments: Any, **options: Any) -> list[Any]:
        return list(super().render(*arguments, **options)[-1:])


def run_report(comparisons: Sequence[Comparison], drift_share: float, taken: datetime | None) -> Run:
    named = {comparison.samples.name: comparison for comparison in comparisons}
    definition = DataDefinition(
        numerical_columns=[name for name, it in named.items() if not it.samples.is_category],
        categorical_columns=[name for name, it in named.items() if it.samples.is_category],
    )
    # Shorter columns are filled up with blanks, which Evidently leaves out.
    history = pd.DataFrame({name: it.samples.history.to_pandas() for name, it in named.items()})
    listings = pd.DataFrame({name: it.samples.listings.to_pandas() for name, it in named.items()})
    table = DriftTable(
        columns=list(named),
        drift_share=drift_share,
        per_column_method={name: it.method for name, it in named.items()},
        per_column_threshold={name: it.threshold for name, it in named.items()},
    )
    with warnings.catch_warnings(action="ignore"):  # of columns that hold one value
        current, reference = (Dataset.from_pandas(side, definition) for side in (listings, history))
        return Report([table], include_tests=True).run(current, reference, timestamp=taken)


def scores_of(snapshot: Run) -> dict[str, Score]:
    """By the name of the column in the report."""
    found = snapshot.dict()
    failed = {test["metric_config"]["metric_id"] for test in found["tests"] if test["status"] == "FAIL"}
    return {
        metric["config"]["column"]: Score(float(metric["value"]), metric["id"] in failed)
        for metric in found["metrics"]
        if "column" in metric["config"]
    }
