"""Today's listings against the history that the model learnt from."""

import warnings
from typing import Any

import polars as pl

from lendfolio.risk import inputs
from lendfolio.settings.monitoring import MonitoringSettings

MOST_ROWS = 10_000
MIN_ROWS = 30
# Pinned, because Evidently would choose by the number of rows. A column has drifted when the test is significant
# and the distance is material: either alone cries wolf, on large files and on small ones.
METHODS = {"number": ("ks", "wasserstein"), "category": ("chisquare", "jensenshannon")}
MATERIAL_DISTANCE = 0.1
SCORES = {"pd": "chance of default", "expected_return": "expected return"}


def drift(
    reference: pl.DataFrame, listings: pl.DataFrame, settings: MonitoringSettings | None = None
) -> dict[str, Any]:
    """Compare every column of `reference` that the listings have. The verdict is "drifted" or "stable"."""
    settings = settings or MonitoringSettings()
    reference, listings = (t.sample(MOST_ROWS, seed=0) if t.height > MOST_ROWS else t for t in (reference, listings))
    names = [
        name
        for name in reference.columns
        if name in listings and min(reference[name].count(), listings[name].count()) >= MIN_ROWS
    ]
    if not names:
        reason = f"Drift takes {MIN_ROWS} listings to judge, and there are {listings.height}."
        return {"verdict": "too little data", "reason": reason, "columns": []}

    columns = []
    for name, (p_value, distance) in _evidently(reference.select(names), listings.select(names)).items():
        before, now = (_typical(table[name]) for table in (reference, listings))
        columns.append(
            {
                "column": name,
                "label": SCORES.get(name) or inputs.describe(name).label,
                "history": before,
                "listings": now,
                "p_value": round(p_value, 6),
                "distance": round(distance, 4),
                "drifted": p_value < settings.significance / len(names) and distance >= MATERIAL_DISTANCE,
            }
        )
    columns.sort(key=lambda column: (not column["drifted"], -column["distance"]))
    moved = [column for column in columns if column["drifted"]]
    is_wide = len(moved) >= settings.drift_share * len(columns) or any(column["column"] == "pd" for column in moved)
    reason = f"{len(moved)} of {len(columns)} columns differ from the history"
    reason += f", above all {', '.join(column['label'] for column in moved[:3])}." if moved else "."
    return {"verdict": "drifted" if is_wide else "stable", "reason": reason, "columns": columns}


def _evidently(reference: pl.DataFrame, listings: pl.DataFrame) -> dict[str, tuple[float, float]]:
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    categories = reference.select(pl.col(pl.String)).columns
    numbers = [name for name in reference.columns if name not in categories]
    for name in categories:
        reference, listings = _pool_rare_levels(reference, listings, name)
    definition = DataDefinition(numerical_columns=numbers, categorical_columns=categories)
    report = Report(
        [
            ValueDrift(column=name, method=method)
            for name in reference.columns
            for method in METHODS["category" if name in categories else "number"]
        ]
    )
    with warnings.catch_warnings(action="ignore"):
        snapshot = report.run(*(Dataset.from_pandas(table.to_pandas(), definition) for table in (listings, reference)))
    values = pl.Series([float(metric["value"]) for metric in snapshot.dict()["metrics"]]).to_numpy().reshape(-1, 2)
    # A column with one value on both sides has no test statistic, and has not moved.
    return {
        name: (p if p == p else 1.0, d if d == d else 0.0)
        for name, (p, d) in zip(reference.columns, values.tolist(), strict=True)
    }


def _pool_rare_levels(reference: pl.DataFrame, listings: pl.DataFrame, name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A chi-square test needs about five listings to be expected at each level."""
    shares = reference[name].drop_nulls().rename("level").value_counts(normalize=True)
    common = shares.filter(pl.col("proportion") * listings.height >= 5)["level"].to_list()
    pooled = pl.when(pl.col(name).is_in(common)).then(name).otherwise(pl.lit("(rare)")).alias(name)
    return reference.with_columns(pooled), listings.with_columns(pooled)


def _typical(column: pl.Series) -> str:
    if column.dtype == pl.String:
        level, share = (
            column.drop_nulls().rename("level").value_counts(normalize=True).sort("proportion", "level").row(-1)
        )
        return f"{share:.0%} {inputs.spell(column.name, level)}"
    mean = column.drop_nulls().to_numpy().mean()
    return f"{mean:.1%}" if column.name in SCORES else inputs.spell(column.name, mean)
