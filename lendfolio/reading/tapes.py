"""Merges files and monthly tapes: each loan as its newest snapshot shows it, whatever order the files came in."""

from dataclasses import replace

import polars as pl

from lendfolio.errors import InputError
from lendfolio.loans.timeline import LISTED, RUNNING
from lendfolio.reading.downloads import on_offer
from lendfolio.reading.past_arrears import with_precedents
from lendfolio.reading.result import Reading
from lendfolio.reading.sheet import quoted
from lendfolio.reading.snapshot import BUSY_MONTH
from lendfolio.reading.summary import Changes, SkippedLine, Tape
from lendfolio.reading.translation import FINGERPRINT, GENERATED_ID
from lendfolio.settings.data import DataSettings

NO_CHANGES = Changes(new=0, closed=0, reopened=0, vanished=0)
STATE = ("status", "amount", "paid", "recoveries", "last_payment_date")
ROUNDING = 0.011


def merge(reading: Reading, settings: DataSettings) -> Reading:
    loans = reading.loans
    if len(reading.summary["files"]) == 1 and loans["snapshot_date"].n_unique() <= 1:
        return _with_tapes(reading, [])
    rows = loans.select("loan_id", "source_file", "snapshot_date", "issue_date", "available", *STATE)
    rows = rows.with_row_index("at")
    issued = rows.filter(~LISTED).sort("snapshot_date", maintain_order=True)
    _check_files_without_ids(loans)
    tapes, notes = _history(issued, reading, settings)
    issued = issued.unique("loan_id", keep="last")
    offered = on_offer(rows.filter(LISTED), reading.summary["files"]).join(issued, on="loan_id", how="anti")
    kept = pl.col("at").is_in(pl.concat([issued["at"], offered["at"]]).implode())
    superseded = rows.filter(~kept).group_by("source_file", maintain_order=True).len()
    skipped: list[SkippedLine] = [
        {"file": name, "row": None, "reason": f"{count:,} rows superseded by another snapshot"}
        for name, count in superseded.rows()
    ]
    newest = with_precedents(loans.filter(rows.select(kept).to_series()), loans) if skipped else loans
    merged = reading.changed(newest)
    merged.summary["skipped"] = [*merged.summary["skipped"], *skipped]
    merged.summary["notes"] = [*merged.summary["notes"], *notes]
    return _with_tapes(merged, tapes)


def _with_tapes(reading: Reading, tapes: list[Tape]) -> Reading:
    summary, last = reading.summary.copy(), tapes[-1] if tapes else NO_CHANGES
    summary["tapes"] = tapes
    for change in ("new", "closed", "reopened", "vanished"):
        summary[change] = last[change]
    return replace(reading, summary=summary)


def _check_files_without_ids(loans: pl.DataFrame) -> None:
    generated = pl.col("loan_id").str.starts_with(GENERATED_ID)
    if not loans.select((generated & ~LISTED).any()).item():
        return
    terms = pl.struct(name for name in FINGERPRINT if name in loans.columns).hash()
    rows = loans.lazy().filter(~LISTED).select("source_file", "snapshot_date", generated=generated, terms=terms)
    shared = rows.filter(pl.col("generated").any().over("terms"), pl.col("source_file").n_unique().over("terms") > 1)
    if names := shared.select(pl.col("source_file").unique().sort()).collect().to_series().to_list():
        raise InputError(
            f"{' and '.join(names)} overlap, and without ids their loans cannot be matched or told apart. "
            "Export them with ids, or keep only the newest."
        )


def _history(issued: pl.DataFrame, reading: Reading, settings: DataSettings) -> tuple[list[Tape], list[str]]:
    """What changed at each snapshot after the first, and a note on each anomaly that the user has accepted."""
    known = issued.clear()
    tapes: list[Tape] = []
    notes: list[str] = []
    derived = [file["file"] for file in reading.summary["files"] if not file.get("has_payments")]
    is_stated = ~pl.col("source_file").is_in(derived)

    def report(anomaly: str, rows: pl.DataFrame, what: str, remedy: str) -> None:
        if rows.is_empty():
            return
        cause = f"{names}: {rows.height:,} {what}, such as {quoted(rows['loan_id'].min())}."
        if anomaly not in settings.accept:
            raise InputError(f"{cause} {remedy}, or add {anomaly} to data.accept (--accept) to go on.")
        notes.append(f"{cause} Accepted by data.accept.")

    for (day,), tape in issued.group_by("snapshot_date", maintain_order=True):
        files = tape["source_file"].unique().sort()
        names = ", ".join(files)
        tape = _agreed(tape, names)
        both = known.join(
            tape.select("loan_id", is_open=RUNNING, paid_now=pl.col("paid") + pl.col("recoveries")), on="loan_id"
        )
        absent = known.join(tape, on="loan_id", how="anti")
        # Files that share no loan with this tape are other parts of the book, such as other years.
        covered = pl.col("source_file").is_in(both["source_file"].unique().implode())
        refused = reading.quarantine.filter(pl.col("source_file").is_in(files.implode()))
        vanished = absent.filter(RUNNING, covered).join(refused, on="loan_id", how="anti")
        if tape.height == 1 and issued["source_file"].is_in(files.implode()).sum() > BUSY_MONTH:
            vanished = vanished.clear()  # one mistyped date is no tape
        fallen = both.filter(
            is_stated,
            ~pl.lit(files.is_in(derived).any()),
            pl.col("paid_now") < pl.col("paid") + pl.col("recoveries") - ROUNDING,
        )
        report("vanished_loans", vanished, "open loans of an earlier tape are missing", "Export the tape whole")
        report(
            "falling_payments",
            fallen,
            "loans have paid less in all than on an earlier tape",
            "Check that `paid` is cumulative",
        )
        if known.height:
            tapes.append(
                {
                    "snapshot_date": str(day),
                    "file": names,
                    "new": tape.height - both.height,
                    "closed": both.filter(RUNNING, ~pl.col("is_open")).height,
                    "reopened": both.filter(~RUNNING, "is_open").height,
                    "vanished": vanished.height,
                }
            )
        known = pl.concat([absent, tape])
    return tapes, notes


def _agreed(tape: pl.DataFrame, names: str) -> pl.DataFrame:
    """One row for each loan. A tape sent twice is harmless, but two that differ on one date cannot be ordered."""
    tape = tape.unique(["loan_id", *STATE], keep="last", maintain_order=True)
    disputed = tape.filter(pl.col("loan_id").is_duplicated())
    if disputed.height:
        raise InputError(
            f"{names} have the same snapshot date, {tape['snapshot_date'][0]}, but disagree on loan "
            f"{quoted(disputed['loan_id'][0])}. Remove the superseded file, or give each a `snapshot_date` column."
        )
    return tape
