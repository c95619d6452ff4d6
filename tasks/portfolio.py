"""Choose the orders. When there can be none, say why and go on."""

import logging
from datetime import date

import polars as pl

from lendfolio.bundle import Bundle
from lendfolio.errors import InfeasibleError
from lendfolio.files import read_parquet, write_csv, write_json, write_parquet
from lendfolio.loans.timeline import snapshot_date
from lendfolio.portfolio import Ledger, Portfolio, PortfolioSettings, describe, frontier, outlook
from tasks.workspace import Workspace
from tasks.workspace.investing import Basis, account_of
from tasks.workspace.models import exported_bundle

log = logging.getLogger(__name__)

FIGURES = ("orders", "invested", "expected_return", "risk", "irr", "sharpe")


def run(workspace: Workspace) -> None:
    bundle = Bundle.load(exported_bundle(workspace))
    forecast, folder = bundle.forecast, workspace.data / "portfolio"
    settings = PortfolioSettings(**workspace.params.portfolio.model_dump() | workspace.request.portfolio)
    scores = read_parquet(workspace.data / "scores" / "scores.parquet")
    basis = Basis.of(workspace, scores, read_parquet(workspace.data / "bids" / "open.parquet"), settings)

    reason = _staleness(workspace, scores)
    chosen = Portfolio(scores.clear(), {})
    if not reason:
        try:
            chosen = basis.choose(forecast)
        except InfeasibleError as error:
            reason = str(error)
    facts = {
        "settings": settings.model_dump(mode="json"),
        "summary": chosen.summary or None,
        "reason": reason,
        "list_id": Ledger(workspace.ledger).id_of(chosen.detailed) if chosen.detailed.height else None,
        "outlook": outlook(chosen.detailed, forecast, settings),
        "frontier": frontier(scores, settings, basis.owned(forecast)).to_dicts(),
        "holdings": None if basis.held is None else account_of(bundle, basis.held, basis.stakes),
    }
    basis.save(folder / "basis")
    write_parquet(chosen.detailed, folder / "orders.parquet")
    write_csv(chosen.orders, folder / "orders.csv")
    write_json(facts, folder / "facts.json")
    write_json({name: chosen.summary.get(name) or 0 for name in FIGURES}, workspace.metrics / "portfolio.json")
    log.info(f"No orders. {reason}" if reason else describe(chosen.summary).splitlines()[0])


def _staleness(workspace: Workspace, scores: pl.DataFrame) -> str | None:
    if not (today := workspace.request.today) or scores.is_empty():
        return None
    limits = workspace.params.operations
    dated: dict[str, tuple[date | None, int]] = {
        "listings": (snapshot_date(scores), limits.max_listings_age_days),
        "book": (snapshot_date(read_parquet(workspace.loans, ["snapshot_date"])), limits.max_book_age_days),
    }
    for name, (day, limit) in dated.items():
        if day is None or (today - day).days > limit:
            age = f"is {day}, {(today - day).days:,} days ago" if day else "is unknown"
            return (
                f"Orders are withheld: the date of the {name} {age}, and operations.max_{name}_age_days is {limit}. "
                "Add a newer file."
            )
    return None
