"""Scores and holdings that come from elsewhere, as files."""

from pathlib import Path
from typing import Any

import polars as pl

from lendfolio.account.owned import owned_from
from lendfolio.account.stakes import STAKES
from lendfolio.portfolio import Portfolio, PortfolioSettings, choose
from lendfolio.reading import DataSettings, read_table


def read_holdings(path: Path, settings: DataSettings) -> pl.DataFrame:
    return read_table(path, {"loan_id": pl.String, "amount": pl.Float64}, STAKES, settings)


def read_scores(path: Path, settings: DataSettings) -> pl.DataFrame:
    needed = {"loan_id": pl.String} | dict.fromkeys(("expected_return", "risk", "available"), pl.Float64)
    optional: dict[str, Any] = {"pd": pl.Float64, "term_months": pl.Int32, "interest_rate": pl.Float64}
    optional |= dict.fromkeys(("grade", "purpose", "state", "review_status", "reasons", "flags"), pl.String)
    optional |= dict.fromkeys(("expiry_date", "snapshot_date"), pl.Date)
    return read_table(path, needed, optional, settings)


def choose_from_files(
    scores_file: Path, holdings_file: Path | None, wanted: PortfolioSettings, settings: DataSettings
) -> Portfolio:
    scores = read_scores(scores_file, settings)
    return choose(scores, wanted, owned_from(read_holdings(holdings_file, settings), scores) if holdings_file else None)
