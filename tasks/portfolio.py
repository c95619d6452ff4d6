"""Choose the orders. When there can be none, say why and go on."""

import logging

from lendfolio.account import Ledger
from lendfolio.errors import InfeasibleError
from lendfolio.files import read_parquet, write_csv, write_json, write_parquet
from lendfolio.portfolio import PortfolioSettings, frontier, outlook
from lendfolio.portfolio.orders import order_columns
from lendfolio.reports import describe
from lendfolio.reports.facts import PortfolioFacts
from lendfolio.valuation.bundle import Bundle
from lendfolio.workspace import Workspace
from lendfolio.workspace.basis import Basis, account_of
from lendfolio.workspace.models import exported_bundle
from lendfolio.workspace.withholding import why_withheld

log = logging.getLogger(__name__)

FIGURES = ("orders", "invested", "expected_return", "risk", "irr", "sharpe")


def run(workspace: Workspace) -> None:
    bundle = Bundle.load(exported_bundle(workspace))
    forecast, folder = bundle.forecast, workspace.data / "portfolio"
    settings = PortfolioSettings(**workspace.params.portfolio.model_dump() | workspace.request.portfolio)
    scores = read_parquet(workspace.data / "scores" / "scores.parquet")
    basis = Basis.of(workspace, scores, read_parquet(workspace.data / "bids" / "open.parquet"), settings)

    reason, orders, summary = why_withheld(workspace), scores.clear(), None
    if not reason:
        try:
            chosen = basis.choose(forecast)
            orders, summary = chosen.detailed, chosen.summary
        except InfeasibleError as error:
            reason = str(error)
    facts: PortfolioFacts = {
        "settings": settings.model_dump(mode="json"),
        "summary": summary,
        "reason": reason,
        "list_id": Ledger(workspace.ledger).id_of(orders) if orders.height else None,
        "outlook": outlook(orders, forecast, settings),
        "frontier": frontier(scores, settings, basis.owned(forecast), forecast).to_dicts(),
        "holdings": None if basis.held is None else account_of(bundle, basis.held, basis.stakes),
    }
    basis.save(folder / "basis")
    write_parquet(orders, folder / "orders.parquet")
    write_csv(order_columns(orders), folder / "orders.csv")
    write_json(facts, folder / "facts.json")
    write_json({name: (summary and summary.get(name)) or 0 for name in FIGURES}, workspace.metrics / "portfolio.json")
    log.info(describe(summary).splitlines()[0] if summary else f"No orders. {reason}")
