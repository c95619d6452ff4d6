"""Scoring files of listings, with a row for every listing."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypedDict

import polars as pl

from lendfolio.files import defused, replacing
from lendfolio.parallel import Mapper
from lendfolio.reading import DataSettings, Reading, check_quarantine, read_book, stream_loans
from lendfolio.risk.flags import FLAG_COLUMNS
from lendfolio.validation import Checks
from lendfolio.valuation.bundle import Bundle
from lendfolio.valuation.forecast import EXPOSURE

BATCH = 20_000
# The columns of a file of scores.
SCORES = pl.Schema(
    {"loan_id": pl.String}
    | dict.fromkeys(("pd", "expected_return", "risk", "available"), pl.Float64)
    | {"cluster": pl.Int64, "reasons": pl.String, "flags": pl.String, "irr": pl.Float64}
)


class ScoreCounts(TypedDict):
    scored: int
    flagged: int  # among those
    refused: int


def score_reading(bundle: Bundle, reading: Reading, bids: pl.DataFrame | None = None) -> pl.DataFrame:
    """The rows that were kept, with their scores. An issued loan is scored as if it were listed today."""
    listings = reading.loans.with_columns(status=pl.lit("listed"))
    if listings.is_empty():
        return listings.with_columns(pl.Schema(SCORES | FLAG_COLUMNS | dict.fromkeys(EXPOSURE, pl.Float64)).to_frame())
    return pl.concat(bundle.score(batch, bids) for batch in listings.iter_slices(BATCH))


def with_refused(scores: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The score columns in the file's order. A refused row has only its id, and the reason in `flags`."""
    if reading.quarantine.height:
        refused = reading.quarantine.with_columns(flags=pl.format("not scored: {}", "reason"))
        scores = pl.concat([scores, refused], how="diagonal_relaxed").sort("source_file", "source_row")
    return scores.select(SCORES.names())


def score_files(
    bundle: Bundle,
    paths: Iterable[Path],
    output: Path,
    bids: pl.DataFrame | None = None,
    mapping: Path | None = None,
    settings: DataSettings | None = None,
    mapper: Mapper = map,
    checks: Checks | None = None,
) -> ScoreCounts:
    """Write the scores as CSV, a batch at a time."""
    settings, counts = settings or DataSettings(), ScoreCounts(scored=0, flagged=0, refused=0)
    batches = (batch for path in paths for batch in _checked_batches(path, mapping, settings, checks))
    with replacing(output) as draft, draft.open("wb") as file:
        SCORES.to_frame().write_csv(file)
        for scores in mapper(partial(_score_batch, bundle, bids), batches):
            defused(scores).write_csv(file, include_header=False)
            counts["scored"] += scores["pd"].count()
            counts["refused"] += scores["pd"].null_count()
            counts["flagged"] += scores.filter(pl.col("flags") != "")["pd"].count()
    return counts


def _score_batch(bundle: Bundle, bids: pl.DataFrame | None, reading: Reading) -> pl.DataFrame:
    return with_refused(score_reading(bundle, reading, bids), reading)


def _checked_batches(
    path: Path, mapping: Path | None, settings: DataSettings, checks: Checks | None
) -> Iterator[Reading]:
    if checks and checks.suite.own:  # the user's expectation of a mean or a count is about the whole file
        yield read_book([path], mapping, settings, checks)
        return
    refused, records = [], 0
    for batch in stream_loans(path, mapping, settings, BATCH):
        refused.append(batch.quarantine.with_columns(source_file=pl.lit(path.name)))
        records += batch.loans.height + batch.quarantine.height
        yield batch
    file = batch.summary["files"][0].copy()
    file["file"], file["records"] = path.name, records
    check_quarantine(pl.concat(refused), [file], settings)
