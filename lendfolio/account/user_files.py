"""Scores and holdings that come from elsewhere, as files."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from lendfolio.account.owned import owned_from
from lendfolio.account.stakes import STAKES
from lendfolio.errors import InputError
from lendfolio.loans.selection import names_in
from lendfolio.loans.selection.columns import LARGEST_SHARE, STANDARD, column_key
from lendfolio.portfolio import Portfolio, PortfolioSettings, choose
from lendfolio.reading import DataSettings, read_table
from lendfolio.valuation.forecast import EXPOSURE


def read_holdings(path: Path, settings: DataSettings, capped: Collection[str] = ()) -> pl.DataFrame:
    optional = dict.fromkeys(capped, pl.String) | dict(STAKES)
    return read_table(path, {"loan_id": pl.String, "amount": pl.Float64}, optional, settings)


def read_scores(
    path: Path, settings: DataSettings, where: str | None = None, capped: Collection[str] = ()
) -> pl.DataFrame:
    """The columns that orders need, those that the condition `where` names, and the `capped` ones."""
    needed = {"loan_id": pl.String} | dict.fromkeys(("expected_return", "risk", "available"), pl.Float64)
    optional: dict[str, Any] = {"term_months": pl.Int32}
    optional |= dict.fromkeys(("interest_rate", "irr", *EXPOSURE), pl.Float64)
    optional |= dict.fromkeys(("grade", "purpose", "state", "review_status", "reasons", "flags"), pl.String)
    optional |= dict.fromkeys(("expiry_date", "snapshot_date"), pl.Date)
    named = _column_names(where, [*needed, *optional]) if where else []
    further = [name for name in named if name not in needed | optional]
    optional |= {name: STANDARD.get(name, pl.String) for name in further}
    optional |= {name: pl.String for name in capped if name not in needed | optional}
    scores = read_table(path, needed, optional, settings)
    for name in further:
        if name in scores.columns and name not in STANDARD:
            with suppress(InputError):  # a column of the user's own is text, unless every cell is a number
                scores = scores.with_columns(read_table(path, needed | {name: pl.Float64}, None, settings)[name])
    _check_shares(scores.select(name for name in named if name in scores.columns), path)
    return scores


def choose_from_files(
    scores_file: Path, holdings_file: Path | None, wanted: PortfolioSettings, settings: DataSettings
) -> Portfolio:
    scores = read_scores(scores_file, settings, wanted.where, wanted.caps)
    owned = owned_from(read_holdings(holdings_file, settings, wanted.caps), scores) if holdings_file else None
    return choose(scores, wanted, owned)


def _column_names(where: str, usual: list[str]) -> list[str]:
    spellings = {column_key(name): name for name in (*STANDARD, *usual)}
    names = (spellings.setdefault(column_key(name), name.lower()) for name in names_in(where, "portfolio.where"))
    return list(dict.fromkeys(names))


def _check_shares(scores: pl.DataFrame, path: Path) -> None:
    """A column of bare percentages would put every row above a limit such as 12%."""
    for name in scores.columns:
        if name in LARGEST_SHARE and (scores[name] > max(LARGEST_SHARE[name], 1)).sum() > scores[name].count() / 2:
            raise InputError(
                f"{path.name}: {name} looks like percentages, and a condition takes it for fractions. "
                "In the file, write 12% as 0.12."
            )
