"""What was read, what was refused and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import polars as pl

from lendfolio import files
from lendfolio.errors import InputError
from lendfolio.formats import Format
from lendfolio.loans.features import FEATURES
from lendfolio.loans.schema import EXTRA_PREFIX
from lendfolio.reading.mapping import STANDARD
from lendfolio.reading.summary import FileRead, Summary
from lendfolio.settings.data import DataSettings
from lendfolio.validation import Checks, failure

FORMAT = Format("reading")
QUARANTINE = pl.Schema({"source_file": pl.String, "source_row": pl.Int64, "loan_id": pl.String, "reason": pl.String})


class RefusedError(InputError):
    """An input that has failed its checks, with what they found."""

    def __init__(self, cause: str, quarantine: pl.DataFrame, summary: Summary) -> None:
        super().__init__(cause)
        self.quarantine, self.summary = quarantine, summary


@dataclass(frozen=True)
class Reading:
    loans: pl.DataFrame
    quarantine: pl.DataFrame
    summary: Summary

    def save(self, folder: Path) -> None:
        files.write_parquet(self.loans, folder / "loans.parquet")
        files.write_parquet(self.quarantine, folder / "quarantine.parquet")
        files.write_json({"format": FORMAT.current, **self.summary}, folder / "summary.json")

    @classmethod
    def load(cls, folder: Path) -> "Reading":
        stored = files.read_json(folder / "summary.json")
        summary = cast(Summary, FORMAT.converted(stored, stored.pop("format", None), folder))
        loans, quarantine = (files.read_parquet(folder / f"{name}.parquet") for name in ("loans", "quarantine"))
        return cls(loans, quarantine, summary)

    def changed(self, loans: pl.DataFrame, refused: pl.DataFrame | None = None) -> "Reading":
        """With fewer loans, and the counts to match. A row that left without being refused is a skipped line."""
        quarantine = self.quarantine
        if refused is not None:
            quarantine = pl.concat([quarantine, refused.select(list(QUARANTINE))]).sort("source_file", "source_row")
        summary = self.summary.copy()
        summary["loans_kept"], summary["rows_quarantined"] = loans.height, quarantine.height
        summary["lines_skipped"] = summary["rows_read"] - loans.height - quarantine.height
        return Reading(loans, quarantine, summary)


def in_order(loans: pl.DataFrame) -> pl.DataFrame:
    """The standard columns, the features, the extra features and where each row came from, and no working column."""
    features = [name for name in FEATURES if name in loans.columns and name not in STANDARD]
    extras = sorted(name for name in loans.columns if name.startswith(EXTRA_PREFIX))
    return loans[[*STANDARD, *features, *extras, "source_file", "source_row"]]  # `select` would copy a large table


def split(rows: pl.DataFrame, faults: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sound rows, and those that `faults` names with their `reason`."""
    refused = rows[faults["at"]].with_columns(faults["reason"])
    if faults.is_empty():  # a filter would copy a large table
        return rows, refused
    return rows.filter(pl.repeat(True, rows.height, eager=True).scatter(faults["at"], False)), refused


def accepted(quarantine: pl.DataFrame, summary: Summary, checks: Checks, settings: DataSettings) -> Summary:
    """The summary with the checks' results, unless one of them stops the run or too many rows are refused."""
    summary = summary | {"checks": list(checks.results)} if checks.results else summary
    for result in checks.results:
        if not result["passed"] and result["effect"] == "stop":
            raise RefusedError(
                f"{summary['file']}: {failure(result)} Mend the data, or the expectation in {checks.suite.file}.",
                quarantine,
                summary,
            )
    try:
        check_quarantine(quarantine, summary["files"], settings)
    except InputError as error:
        raise RefusedError(str(error), quarantine, summary) from None
    return summary


def check_quarantine(quarantine: pl.DataFrame, read: Sequence[FileRead], settings: DataSettings) -> None:
    """Stop if too much of any one file was refused: what is left of it may not be typical."""
    records = {file["file"]: file["records"] for file in read}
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
