"""Who funded which loan."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from lendfolio.errors import InputError
from lendfolio.loans.schema import BIDS
from lendfolio.reading import spelling
from lendfolio.reading.cells import Cells, by_value, identifiers
from lendfolio.reading.containers import open_sheets
from lendfolio.reading.result import QUARANTINE, accepted, split
from lendfolio.reading.sheet import Sheet, key
from lendfolio.reading.summary import FileRead, Summary, summary_of, summed
from lendfolio.settings.data import DataSettings
from lendfolio.validation import BID_RULES, Checks, Suite

# The keys of the columns that give BIDS. Prosper's `Amount` is what was offered, not what was lent.
LAYOUTS = {
    "Prosper": ("listingkey", "memberkey", "participationamount"),
    "standard columns": tuple(map(key, BIDS)),
}
OPTIONAL = ("status", "key")
HAS_KEY = (pl.col("key").cast(pl.String) != "") & ~pl.col("key").cast(pl.String).str.contains(spelling.ERROR)
WINS = {"winning": True, "partiallyparticipating": True, "outbid": False, "withdrawn": False, "bidwithdrawn": False}


@dataclass(frozen=True)
class BidReading:
    bids: pl.DataFrame  # BIDS: each investor's stake in each loan
    quarantine: pl.DataFrame
    summary: Summary


def bid_layout(sheet: Sheet) -> str | None:
    return next((name for name, columns in LAYOUTS.items() if set(columns) <= set(sheet.names)), None)


def read_bids(paths: Iterable[Path], settings: DataSettings | None = None, checks: Checks | None = None) -> BidReading:
    """The winning bids, summed for each loan and investor. No files give no bids."""
    settings, checks = settings or DataSettings(), checks or Checks(Suite("bids"))
    sheets = [sheet for path in sorted(set(map(Path, paths))) for sheet in _bid_sheets(path, settings)]
    if not sheets:
        return BidReading(BIDS.to_frame(), QUARANTINE.to_frame(), summed([]))
    stakes, unreadable, summaries = zip(*(_read(sheet, settings) for sheet in sheets), strict=True)
    won = pl.concat([frame.with_columns(file=pl.lit(at, pl.UInt16)) for at, frame in enumerate(stakes)])
    del stakes

    summary = summed(summaries)
    won, broken = split(won, checks.broken_rules(won[list(BIDS)], BID_RULES))
    rows, won = won.height, _without_repeats(won, len(sheets))
    if repeated := rows - won.height:
        summary["skipped"].append({"file": summary["file"], "row": None, "reason": f"{repeated:,} repeated bids"})
        summary["lines_skipped"] += repeated
    won, unexpected = split(won, checks.broken_expectations(won[list(BIDS)]))

    names = pl.col("file").replace_strict(dict(enumerate(sheet.name for sheet in sheets)), return_dtype=pl.String)
    refused = pl.concat([broken, unexpected]).with_columns(source_file=names).select(list(QUARANTINE)).cast(QUARANTINE)
    quarantine = pl.concat([*unreadable, refused]).sort("source_file", "source_row")
    bids = won.group_by("loan_id", "investor_id", maintain_order=True).agg(pl.col("amount").sum())
    summary["rows_quarantined"], summary["bids_kept"], summary["stakes"] = quarantine.height, won.height, bids.height
    summary["loans"], summary["investors"] = bids["loan_id"].n_unique(), bids["investor_id"].n_unique()
    return BidReading(bids.cast(BIDS), quarantine, accepted(quarantine, summary, checks, settings))


def _without_repeats(won: pl.DataFrame, files: int) -> pl.DataFrame:
    """Exports that overlap must not double a stake: a bid counts once, and so does a stake that two files agree on."""
    if won["bid"].count():
        won = won.filter(pl.col("bid").is_null() | pl.col("bid").is_last_distinct())
    if files > 1:
        pair = pl.struct("loan_id", "investor_id", "amount")
        won = won.filter(pl.col("bid").is_not_null() | (pl.col("file") == pl.col("file").max().over(pair)))
    return won


def _bid_sheets(path: Path, settings: DataSettings) -> list[Sheet]:
    known = {*OPTIONAL, *(name for names in LAYOUTS.values() for name in names)}
    sheets = list(filter(bid_layout, open_sheets(path, known, settings.encoding)))
    if not sheets:
        raise InputError(
            f"{path.name} holds no bids. It needs the columns loan_id, investor_id and amount, or Prosper's "
            "ListingKey, MemberKey and ParticipationAmount."
        )
    return sheets


def _read(sheet: Sheet, settings: DataSettings) -> tuple[pl.DataFrame, pl.DataFrame, Summary]:
    layout = str(bid_layout(sheet))
    stakes, refused, skipped, lost = [], [], [], 0
    for bids, lines in _typed(sheet, LAYOUTS[layout], settings):
        sound = bids.filter(pl.col("reason").is_null())
        won = sound.filter("wins", pl.col("amount").ne_missing(0))
        # Millions of bids name a few thousand loans and investors, so the ids are held as codes.
        ids = pl.col("loan_id", "investor_id").cast(pl.Categorical)
        stakes.append(won.select(ids, "amount", "bid", pl.col("source_row").cast(pl.UInt32)))
        refused.append(bids.drop_nulls("reason").with_columns(source_file=pl.lit(sheet.name)).select(list(QUARANTINE)))
        skipped.append(lines)
        lost += sound.height - won.height
    won, quarantine = pl.concat(stakes), pl.concat(refused)
    rows = won.height + lost + quarantine.height
    file = FileRead(file=sheet.name, platform=layout, kind="bids", snapshot_date=None, records=rows)
    summary = summary_of(file, quarantine.height, pl.concat(skipped))
    if lost:
        summary["lines_skipped"] += lost
        summary["skipped"].append({"file": sheet.name, "row": None, "reason": f"{lost:,} bids that won nothing"})
    return won, quarantine, summary


def _typed(sheet: Sheet, columns: tuple[str, ...], settings: DataSettings) -> Iterator[tuple[pl.DataFrame, ...]]:
    loan, investor, amount = columns
    reader = Cells(sheet, settings, [amount])
    for cells, skipped in sheet.batches([*columns, *(name for name in OPTIONAL if name in sheet.names)], amount):
        typed = [identifiers(cells[loan]), identifiers(cells[investor]), reader.numbers(cells[amount])]
        bids = cells.select(
            "source_row",
            "ragged",
            *(found.readable.alias(name) for name, found in zip(BIDS, typed, strict=True)),
            wins=by_value(cells["status"], lambda text: WINS.get(key(text)), pl.Boolean).values
            if "status" in cells
            else True,
            bid=pl.when(HAS_KEY).then(pl.col("key").hash()) if "key" in cells else pl.lit(None, pl.UInt64),
        )
        faults = {
            "the row has more or fewer cells than the header": pl.col("ragged"),
            "the status is not Winning, Partially Participating, Outbid or Withdrawn": pl.col("wins").is_null(),
        }
        reasons = (pl.when(broken).then(pl.lit(reason)) for reason, broken in faults.items())
        yield bids.with_columns(reason=pl.coalesce(reasons)), skipped
