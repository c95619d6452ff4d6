"""What was read, what was refused and why. Rows read = rows kept + rows quarantined + lines skipped."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lendfolio import files
from lendfolio.errors import InputError
from lendfolio.loans.features import FEATURES
from lendfolio.loans.schema import EXTRA_PREFIX
from lendfolio.reading.mapping import STANDARD
from lendfolio.settings.data import DataSettings

FORMAT = 1
LISTED_LINES = 200  # skipped lines that a summary names; all are counted
QUARANTINE = pl.Schema({"source_file": pl.String, "source_row": pl.Int64, "loan_id": pl.String, "reason": pl.String})

Summary = dict[str, Any]


@dataclass(frozen=True)
class Reading:
    loans: pl.DataFrame
    quarantine: pl.DataFrame
    summary: Summary

    def save(self, folder: Path) -> None:
        files.write_parquet(self.loans, folder / "loans.parquet")
        files.write_parquet(self.quarantine, folder / "quarantine.parquet")
        files.write_json({"format": FORMAT, **self.summary}, folder / "summary.json")

    @classmethod
    def load(cls, folder: Path) -> "Reading":
        summary = files.read_json(folder / "summary.json")
        if summary.pop("format", None) != FORMAT:
            raise InputError(f"{folder} was written by another release of Lendfolio. Delete it and run again.")
        loans, quarantine = (files.read_parquet(folder / f"{name}.parquet") for name in ("loans", "quarantine"))
        return cls(loans, quarantine, summary)

    def changed(self, loans: pl.DataFrame, refused: pl.DataFrame | None = None, **summary: Any) -> "Reading":
        """With fewer loans, and the counts to match. A row that left without being refused is a skipped line."""
        quarantine = self.quarantine
        if refused is not None:
            quarantine = pl.concat([quarantine, refused.select(list(QUARANTINE))]).sort("source_file", "source_row")
        summary = self.summary | summary | {"loans_kept": loans.height, "rows_quarantined": quarantine.height}
        summary["lines_skipped"] = summary["rows_read"] - loans.height - quarantine.height
        return Reading(loans, quarantine, summary)


def accounts(name: str, kept: int, quarantined: int, skipped: pl.DataFrame, notes: Sequence[str] = ()) -> Summary:
    lines = skipped.sort("source_row").head(LISTED_LINES).iter_rows()
    return {
        "file": name,
        "rows_read": kept + quarantined + skipped.height,
        "loans_kept": kept,
        "rows_quarantined": quarantined,
        "lines_skipped": skipped.height,
        "skipped": [{"file": name, "row": row, "reason": reason} for row, reason in lines],
        "notes": list(notes),
    }


def summed(summaries: Sequence[Summary]) -> Summary:
    """One summary for several files, which it lists under `files`."""
    total: Summary = {}
    for name, value in summaries[0].items():
        values = [summary[name] for summary in summaries]
        if name == "snapshot_date":
            total[name] = max(filter(None, values), default=None)
        elif isinstance(value, str):
            total[name] = ", ".join(dict.fromkeys(values))
        else:
            total[name] = sum(values[1:], value)
    total["notes"] = list(dict.fromkeys(total["notes"]))
    shown = ("file", "platform", "kind", "snapshot_date")
    total["files"] = [
        {name: summary.get(name) for name in shown} | {"records": summary["rows_read"] - summary["lines_skipped"]}
        for summary in summaries
    ]
    return total


def in_order(loans: pl.DataFrame) -> pl.DataFrame:
    """The standard columns, the features, the extra features and where each row came from, and no working column."""
    features = [name for name in FEATURES if name in loans.columns and name not in STANDARD]
    extras = sorted(name for name in loans.columns if name.startswith(EXTRA_PREFIX))
    return loans[[*STANDARD, *features, *extras, "source_file", "source_row"]]  # `select` would copy a large table


def check_quarantine(quarantine: pl.DataFrame, summary: Summary, settings: DataSettings) -> None:
    """Stop if too much of any one file was refused: what is left of it may not be typical."""
    records = {file["file"]: file["records"] for file in summary["files"]}
    for (name,), refused in quarantine.group_by("source_file", maintain_order=True):
        rows = records[name]
        if refused.height > settings.max_quarantined_share * rows:
            raise too_many_refused(refused, rows, settings)


def too_many_refused(refused: pl.DataFrame, rows: int, settings: DataSettings) -> InputError:
    kinds = refused.group_by(kind=pl.col("reason").str.replace_all("'.*?'", ""), maintain_order=True)
    commonest = kinds.agg(pl.len(), pl.first("source_row", "reason")).sort("len", descending=True, maintain_order=True)
    examples = "; ".join(f"{count:,} like row {row}: {reason}" for _, count, row, reason in commonest.head(3).rows())
    return InputError(
        f"{refused['source_file'][0]}: {refused.height:,} of {rows:,} rows were refused, and the limit is "
        f"{settings.max_quarantined_share * 100:g}% ({examples}). Mend the file or the mapping, or raise "
        "data.max_quarantined_share."
    )
