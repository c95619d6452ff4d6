"""Today's listings against the history that the model learnt from."""

from datetime import datetime, time
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from lendfolio.loans.timeline import as_table, snapshot_date
from lendfolio.monitoring.comparisons import MIN_ROWS, Comparison, comparable, comparisons, stability_index
from lendfolio.monitoring.findings import ColumnDrift, Drift
from lendfolio.risk import inputs
from lendfolio.settings.monitoring import MonitoringSettings

if TYPE_CHECKING:
    from evidently import Run

    from lendfolio.monitoring.snapshot import Score

MOST_ROWS = 10_000
LOST_SHARE = 0.5  # a column is lost when it is given this much less often than in the history
SHOWN_BLANKS = 0.005
SCORES = {"pd": "chance of default", "expected_return": "expected return"}


class DriftReport(NamedTuple):
    findings: Drift
    snapshot: "Run | None"  # Evidently's; None with too little data


def drift(reference: Any, listings: Any, settings: MonitoringSettings | None = None) -> Drift:
    """Compare every column of `reference` that the listings have. Both are polars or pandas tables."""
    return drift_report(reference, listings, settings).findings


def drift_report(reference: Any, listings: Any, settings: MonitoringSettings | None = None) -> DriftReport:
    """What `drift` finds, and the Evidently snapshot that it is read from, which is dated as the listings are."""
    settings, reference, listings = settings or MonitoringSettings(), _sampled(reference), _sampled(listings)
    if not (asked := comparisons(reference, listings, settings.significance)):
        return DriftReport({"verdict": "too little data", "reason": _lack(reference, listings), "columns": []}, None)

    from lendfolio.monitoring.snapshot import run_report, scores_of

    day = snapshot_date(listings) if listings.schema.get("snapshot_date") == pl.Date else None
    snapshot = run_report(asked, settings.drift_share, datetime.combine(day, time()) if day else None)
    scores = scores_of(snapshot)
    columns = [
        _column(reference[name], listings[name], [(it, scores[it.samples.name]) for it in its])
        for name, its in groupby(asked, lambda comparison: comparison.samples.column)
    ]
    columns.sort(key=lambda column: (not column["lost"], not column["drifted"], -column["distance"]))
    return DriftReport(_verdict(columns, settings.drift_share), snapshot)


def _sampled(table: Any) -> pl.DataFrame:
    rows = as_table(table)
    return rows.sample(MOST_ROWS, seed=0) if rows.height > MOST_ROWS else rows


def _lack(reference: pl.DataFrame, listings: pl.DataFrame) -> str:
    for noun, table in (("listings", listings), ("past loans", reference)):
        if table.height < MIN_ROWS:
            return f"Drift takes {MIN_ROWS} {noun} to judge, and there are {table.height}."
    return "The listings and the history have no column with values in common."


def _column(history: pl.Series, listings: pl.Series, scored: list[tuple[Comparison, "Score"]]) -> ColumnDrift:
    """The figures are those of its values, unless only its blanks have drifted."""
    comparison, score = max(scored, key=lambda pair: pair[1].drifted)
    before, now = (comparable(side, history) for side in (history, listings))
    blanks_moved = any(its_score.drifted for it, its_score in scored if it.samples.of_blanks)
    return {
        "column": history.name,
        "label": SCORES.get(history.name) or inputs.describe(history.name).label,
        "history": _typical(before),
        "listings": _typical(now),
        "p_value": round(score.value if comparison.p_value is None else comparison.p_value, 6),
        "distance": round(comparison.distance, 4),
        "psi": round(stability_index(comparison.samples), 4),
        "drifted": score.drifted,
        "lost": blanks_moved and now.count() / now.len() <= LOST_SHARE * before.count() / before.len(),
    }


def _verdict(columns: list[ColumnDrift], drift_share: float) -> Drift:
    moved, lost = ([column for column in columns if column[key]] for key in ("drifted", "lost"))
    is_wide = len(moved) >= drift_share * len(columns) or any(column["column"] == "pd" for column in moved)
    reason = f"{len(moved)} of {len(columns)} columns differ from the history"
    reason += f", above all {', '.join(column['label'] for column in moved[:3])}." if moved else "."
    if lost:
        reason += f" Check the file: {', '.join(column['label'] for column in lost)} turned mostly blank."
    return {"verdict": "drifted" if is_wide or lost else "stable", "reason": reason, "columns": columns}


def _typical(column: pl.Series) -> str:
    known, blank = column.drop_nulls(), column.null_count() / column.len()
    if known.is_empty():
        return "blank"
    if known.dtype == pl.String:
        level, share = known.rename("level").value_counts(normalize=True).sort("proportion", "level").row(-1)
        typical = f"{share:.0%} {inputs.spell(column.name, level)}"
    else:
        mean = known.to_numpy().mean()
        typical = f"{mean:.1%}" if column.name in SCORES else inputs.spell(column.name, mean)
    return f"{typical}; {blank:.0%} blank" if blank > SHOWN_BLANKS else typical
