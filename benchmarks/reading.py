"""Reading and typing a simulated Lending Club book, against pandas and plain polars doing the same conversions."""

import math
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.books import CACHE, PUBLIC_FILE, SIZES, many_listings, simulated_book
from benchmarks.harness import Row, Timing, timed
from lendfolio.files import replacing
from lendfolio.reading import read_bids, read_book, stream_loans
from lendfolio.reading.mapping import built_in, kind_of

LENDING_CLUB = built_in()[0]
SOURCES = {
    name: next(source.column for source in sources if not source.column.endswith("_joint"))  # no loan here is joint
    for name, sources in LENDING_CLUB.columns.items()
    if name != "listed_date"
}
COLUMNS = sorted(set(SOURCES.values()))
STATUSES = {text: status for status, texts in LENDING_CLUB.statuses.items() for text in texts}
MONTH = "%b-%Y"
PROSPER = {"bids": 9_700_000, "loans": 52_000, "investors": 66_000}


def measure(quick: bool) -> list[Row]:
    rows = []
    for loans in SIZES[:2] if quick else SIZES:
        path = simulated_book(loans)
        ours = _alone(_totals, with_lendfolio, path)
        for name, reader in (("pandas", with_pandas), ("plain polars, no checks", with_polars)):
            peer = _alone(_totals, reader, path)
            equal = sum(math.isclose(total, ours.result[column]) for column, total in peer.result.items())
            quality = f"totals equal in {equal} of {len(peer.result)} columns"
            rows.append(Row("read and type the CSV", f"{loans:,} loans", ours, name, peer, quality))
    if not quick:
        timing = _alone(len, with_lendfolio, simulated_book(PUBLIC_FILE))
        rows.append(Row("read and type the CSV", f"{PUBLIC_FILE:,} loans", timing, quality=f"{timing.result:,} kept"))
    for listings in (20_000, 200_000) if quick else (200_000, 2_000_000):
        timing = _alone(int, _streamed, many_listings(listings))
        rows.append(Row("stream listings", f"{listings:,} listings", timing, quality=f"{timing.result:,} kept"))
    bids = PROSPER["bids"] // (100 if quick else 1)
    timing = _alone(int, _stakes, _prosper_bids(bids))
    return [*rows, Row("read Prosper's bids", f"{bids:,} bids", timing, quality=f"{timing.result:,} stakes")]


def with_lendfolio(path: Path) -> pl.DataFrame:
    return read_book([path]).loans


def with_pandas(path: Path) -> pd.DataFrame:
    book = pd.read_csv(path, usecols=COLUMNS, dtype={"id": str, "last_pymnt_d": str})

    def converted(name: str, cells: pd.Series) -> pd.Series:
        match name if name in ("loan_id", "status") else kind_of(name):
            case "status":
                return cells.map(STATUSES)
            case "date":
                return pd.to_datetime(cells, format=MONTH)
            case "share":
                return cells / 100
            case "duration":
                return cells.str.replace("< 1", "0").str.replace(r"\D", "", regex=True).astype(float)
            case "category":
                return cells.str.strip().str.lower().str.replace(" ", "_")
        return cells

    loans = pd.DataFrame({name: converted(name, book[column]) for name, column in SOURCES.items()})
    issued, began = loans["issue_date"].dt, loans.pop("first_credit_date").dt
    history = 12 * (issued.year - began.year) + issued.month - began.month
    return loans.assign(paid=loans["paid"] - loans["recoveries"], credit_history_months=history)


def with_polars(path: Path) -> pl.DataFrame:
    def converted(name: str, cells: pl.Expr) -> pl.Expr:
        match name if name in ("loan_id", "status") else kind_of(name):
            case "status":
                return cells.replace_strict(STATUSES)
            case "date":
                return cells.str.to_date(MONTH)
            case "share":
                return cells / 100
            case "duration":
                return cells.str.replace("< 1", "0", literal=True).str.replace_all(r"\D", "").cast(pl.Float64)
            case "category":
                return cells.str.strip_chars().str.to_lowercase().str.replace_all(" ", "_", literal=True)
        return cells

    book = pl.read_csv(path, columns=COLUMNS, schema_overrides={"id": pl.String})
    loans = book.select(converted(name, pl.col(column)).alias(name) for name, column in SOURCES.items())
    issued, began = pl.col("issue_date").dt, pl.col("first_credit_date").dt
    history = 12 * (issued.year() - began.year()) + issued.month() - began.month()
    loans = loans.with_columns(paid=pl.col("paid") - pl.col("recoveries"), credit_history_months=history)
    return loans.drop("first_credit_date")


def _totals(loans: Any) -> dict[str, float]:
    """One figure for each column: the sum of its numbers, of its dates as days, or of its texts' lengths."""
    if isinstance(loans, pd.DataFrame):
        loans = pl.from_pandas(loans).cast({pl.Datetime: pl.Date})
    figures = loans.with_columns(pl.col(pl.String).str.len_bytes(), pl.col(pl.Date).to_physical())
    return figures.cast(pl.Float64).sum().row(0, named=True)


def _streamed(path: Path) -> int:
    return sum(batch.loans.height for batch in stream_loans(path))


def _stakes(path: Path) -> int:
    return read_bids([path]).bids.height


def _alone(summarise: Callable[[Any], Any], step: Callable[[Path], Any], path: Path) -> Timing:
    """The better of two runs, each in a fresh process, where no step inherits memory that another has freed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [pool.submit(_timed_here, summarise, step, path).result() for _ in range(2)]
    return min(runs, key=lambda timing: timing.seconds)


def _timed_here(summarise: Callable[[Any], Any], step: Callable[[Path], Any], path: Path) -> Timing:
    timing = timed(lambda: step(path))
    return Timing(timing.seconds, timing.megabytes, summarise(timing.result))


def _prosper_bids(count: int) -> Path:
    """Random bids in Prosper's layout, with keys of its length."""
    path = CACHE / f"bids-{count}.csv"
    if not path.exists():
        rng = np.random.default_rng(0)
        offered = 25.0 * rng.geometric(0.3, count)
        bids = pl.DataFrame(
            {
                "Key": np.arange(count),
                "ListingKey": rng.integers(PROSPER["loans"], size=count),
                "MemberKey": rng.integers(PROSPER["investors"], size=count),
                "Amount": offered,
                "ParticipationAmount": offered,
            }
        ).with_columns(
            pl.col("^.*Key$").cast(pl.String).str.zfill(23),
            CreationDate=pl.lit("2008-03-01T12:00:00"),
            Status=pl.lit("Winning"),
        )
        with replacing(path) as draft:
            bids.write_csv(draft)
    return path
