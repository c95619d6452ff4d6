"""Today's listings against the history that the model learnt from."""

import math
import warnings

import polars as pl

from lendfolio.monitoring.findings import ColumnDrift, Drift
from lendfolio.risk import inputs
from lendfolio.settings.monitoring import MonitoringSettings

MOST_ROWS = 10_000
MIN_ROWS = 30
# Pinned, because Evidently would choose by the number of rows. A column has drifted when the test is significant
# and the distance is material: either alone cries wolf, on large files and on small ones. The population stability
# index (PSI), which credit teams track, is given too and decides nothing.
METHODS = {"number": ("ks", "wasserstein", "psi"), "category": ("chisquare", "jensenshannon", "psi")}
MATERIAL_DISTANCE = 0.1
SCORES = {"pd": "chance of default", "expected_return": "expected return"}


def drift(reference: pl.DataFrame, listings: pl.DataFrame, settings: MonitoringSettings | None = None) -> Drift:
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

    columns: list[ColumnDrift] = []
    for name in names:
        p_value, distance, psi = _evidently(reference[name], listings[name])
        before, now = (_typical(table[name]) for table in (reference, listings))
        columns.append(
            {
                "column": name,
                "label": SCORES.get(name) or inputs.describe(name).label,
                "history": before,
                "listings": now,
                "p_value": round(p_value, 6),
                "distance": round(distance, 4),
                "psi": round(psi, 4),
                "drifted": p_value < settings.significance / len(names) and distance >= MATERIAL_DISTANCE,
            }
        )
    columns.sort(key=lambda column: (not column["drifted"], -column["distance"]))
    moved = [column for column in columns if column["drifted"]]
    is_wide = len(moved) >= settings.drift_share * len(columns) or any(column["column"] == "pd" for column in moved)
    reason = f"{len(moved)} of {len(columns)} columns differ from the history"
    reason += f", above all {', '.join(column['label'] for column in moved[:3])}." if moved else "."
    return {"verdict": "drifted" if is_wide else "stable", "reason": reason, "columns": columns}


def _evidently(reference: pl.Series, listings: pl.Series) -> tuple[float, float, float]:
    """The p-value, the distance and the PSI. Evidently's tests are called alone: its report takes ten times as long."""
    from evidently.legacy.calculations.stattests import get_stattest
    from evidently.legacy.core import ColumnType

    is_category = reference.dtype == pl.String
    kind = ColumnType.Categorical if is_category else ColumnType.Numerical
    sides = _pool_rare_levels(reference, listings) if is_category else (reference, listings)
    before, now = (side.drop_nulls().to_pandas() for side in sides)
    with warnings.catch_warnings(action="ignore"):
        p_value, distance, psi = (
            float(get_stattest(before, now, kind, method)(before, now, kind, None).drift_score)
            for method in METHODS["category" if is_category else "number"]
        )
    # A column with one value on both sides has no test statistic, and has not moved.
    return 1.0 if math.isnan(p_value) else p_value, 0.0 if math.isnan(distance) else distance, psi


def _pool_rare_levels(reference: pl.Series, listings: pl.Series) -> tuple[pl.Series, ...]:
    """A chi-square test needs about five listings to be expected at each level."""
    shares = reference.drop_nulls().rename("level").value_counts(normalize=True)
    common = shares.filter(pl.col("proportion") * listings.len() >= 5)["level"].to_list()
    return tuple(side.set(~side.is_in(common).fill_null(False), "(rare)") for side in (reference, listings))


def _typical(column: pl.Series) -> str:
    if column.dtype == pl.String:
        level, share = (
            column.drop_nulls().rename("level").value_counts(normalize=True).sort("proportion", "level").row(-1)
        )
        return f"{share:.0%} {inputs.spell(column.name, level)}"
    mean = column.drop_nulls().to_numpy().mean()
    return f"{mean:.1%}" if column.name in SCORES else inputs.spell(column.name, mean)
