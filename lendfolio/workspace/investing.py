"""Scoring a file of listings with the champion, and choosing orders from it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polars as pl

from lendfolio.account import Ledger
from lendfolio.account.user_files import read_holdings
from lendfolio.portfolio import Outlook, Portfolio, outlook
from lendfolio.reading import DataSettings, read_bids, read_book
from lendfolio.settings.options import with_options
from lendfolio.validation import own_failures
from lendfolio.workspace import Workspace
from lendfolio.workspace.basis import Basis, record
from lendfolio.workspace.checking import quick_checks
from lendfolio.workspace.models import load_bundle, required_champion

if TYPE_CHECKING:
    from lendfolio.valuation.scoring import ScoreCounts

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scoring:
    counts: "ScoreCounts"
    model: int
    simulated: bool


@dataclass(frozen=True)
class Investment:
    portfolio: Portfolio
    list_id: str | None  # None without orders
    model: int
    simulated: bool
    outlook: Outlook


def score(
    workspace: Workspace, paths: Sequence[Path], output: Path, bids: Sequence[Path], data: Mapping[str, Any]
) -> Scoring:
    """`data` replaces some of the settings for reading."""
    champion, settings = required_champion(workspace), workspace.listing_settings.model_copy(update=data)

    from lendfolio.valuation.scoring import score_files

    bundle, mapper = load_bundle(workspace, champion), workspace.mapper if len(paths) > 1 else map
    stakes, checks = _bids(workspace, bids, settings), quick_checks(workspace, "listings")
    counts = score_files(bundle, paths, output, stakes, workspace.mapping, settings, mapper, checks)
    for warning in own_failures(checks.results):
        log.warning(warning)
    return Scoring(counts, champion.number, bundle.card["simulated"])


def invest(
    workspace: Workspace,
    path: Path,
    holdings: Path | None,
    bid_files: Sequence[Path],
    data: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Investment:
    """Choose the orders, and record them in the ledger. `options` replace some of the portfolio settings."""
    wanted = with_options(workspace.params.portfolio, options)
    champion, settings = required_champion(workspace), workspace.listing_settings.model_copy(update=data)

    from lendfolio.valuation.scoring import score_reading

    bundle, bids = load_bundle(workspace, champion), _bids(workspace, bid_files, settings)
    reading = read_book([path], workspace.mapping, settings, quick_checks(workspace, "listings"))
    outside = read_holdings(holdings, settings) if holdings else None
    with workspace.in_turn(), TemporaryDirectory() as scratch:
        basis = Basis.of(workspace, score_reading(bundle, reading, bids), bids, wanted, outside)
        chosen, list_id = basis.choose(bundle.forecast), None
        if outside is not None:
            Ledger(workspace.ledger).set_outside(outside)
        if chosen.orders.height:
            basis.save(Path(scratch))
            list_id = record(workspace, chosen.detailed, Path(scratch), champion, bundle.card)
    if refused := reading.quarantine.height:
        chosen.summary["cautions"].append(f"{refused:,} rows were refused. `lendfolio score` gives each one's reason.")
    chosen.summary["cautions"] += own_failures(reading.summary.get("checks", ()))
    ahead = outlook(chosen.detailed, bundle.forecast, wanted)
    return Investment(chosen, list_id, champion.number, bundle.card["simulated"], ahead)


def _bids(workspace: Workspace, paths: Sequence[Path], settings: DataSettings) -> pl.DataFrame | None:
    if not paths:
        return None
    checks = quick_checks(workspace, "bids")
    bids = read_bids(paths, settings, checks).bids
    for warning in own_failures(checks.results):
        log.warning(warning)
    return bids
