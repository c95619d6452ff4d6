"""From scores and holdings to a recorded order list: the same for the pipeline, `invest` and `orders reproduce`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from lendfolio import __version__
from lendfolio.account import Holdings, Ledger, account, owned_from
from lendfolio.account.ledger import Manifest
from lendfolio.account.stakes import STAKES
from lendfolio.errors import InputError
from lendfolio.files import copy_folder, read_parquet
from lendfolio.formats import Content, Format
from lendfolio.portfolio import Owned, Portfolio, PortfolioSettings, choose
from lendfolio.portfolio.orders import ORDER_COLUMNS
from lendfolio.registry import Version
from lendfolio.storage import MANIFEST, retrieve, store, verify
from lendfolio.valuation.card import Card
from lendfolio.valuation.forecast import Forecast
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import whole_book
from lendfolio.workspace.code import Code
from lendfolio.workspace.stages import module_of

if TYPE_CHECKING:
    from lendfolio.valuation.bundle import Bundle


def _from_format_1(basis: Content) -> Content:
    basis["settings"]["risk_model"] = "independent"  # the only one that there was
    return basis


BASIS = Format("basis", [_from_format_1])
# The ledger goes into git, so it gets what caps and cash need of each listing, and no more.
RECORDED = [name for name in dict.fromkeys([*ORDER_COLUMNS, *STAKES]) if name != "irr"]


@dataclass(frozen=True)
class Basis:
    """Everything but the model that an order list follows from."""

    scores: pl.DataFrame
    bids: pl.DataFrame | None
    stakes: pl.DataFrame
    held: pl.DataFrame | None  # the book's rows for the stakes
    settings: PortfolioSettings
    as_listed: pl.DataFrame | None = None  # the placed orders' values in the columns of `settings.caps`

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        scores: pl.DataFrame,
        bids: pl.DataFrame | None,
        settings: PortfolioSettings,
        outside: pl.DataFrame | None = None,
    ) -> Self:
        stakes = Ledger(workspace.ledger).stakes(outside)
        bids = None if bids is None else bids.join(scores, "loan_id", "semi", maintain_order="left")
        held = held_loans(workspace, stakes) if stakes.height else None
        return cls(scores, bids, stakes, held, settings, _as_listed(Ledger(workspace.ledger), settings.caps))

    def owned(self, forecast: Forecast) -> Owned:
        owned = owned_from(self.stakes, self.scores, self.held, forecast)
        return owned if self.as_listed is None else replace(owned, described_by=(*owned.described_by, self.as_listed))

    def choose(self, forecast: Forecast) -> Portfolio:
        return choose(self.scores, self.settings, self.owned(forecast), forecast)

    def save(self, folder: Path) -> None:
        store(vars(self) | {"settings": self.settings.model_dump(mode="json")}, folder, BASIS)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).exists():
            raise InputError(f"{folder} is missing. A list can be reproduced only in the workspace that made it.")
        state = retrieve(folder, BASIS)
        return cls(settings=PortfolioSettings(**state.pop("settings")), **state)


def _as_listed(ledger: Ledger, columns: Collection[str]) -> pl.DataFrame | None:
    """An order counts towards a cap before the book shows it. A list older than the cap has the column in its basis."""
    parts = []
    for folder, placed in ledger.placed_lists() if columns else []:
        orders = placed.drop("amount")  # which is the order's, not the loan's
        if not set(columns) <= set(orders.columns) and (scores := folder / "basis" / "scores.parquet").exists():
            orders = read_parquet(scores).join(orders, "loan_id", "semi", maintain_order="left")
        kept = (name for name, kind in orders.schema.items() if name in ("loan_id", *columns) and not kind.is_nested())
        parts.append(orders.select(kept).cast(pl.String))
    return pl.concat(parts, how="diagonal") if parts else None


def held_loans(workspace: Workspace, stakes: pl.DataFrame) -> pl.DataFrame:
    book = whole_book(workspace)
    # The newest row comes along, so that the part has the whole book's date.
    return book.filter(
        pl.col("loan_id").is_in(stakes["loan_id"].implode())
        | (pl.int_range(pl.len()) == pl.col("snapshot_date").arg_max())
    )


def account_of(bundle: "Bundle", loans: pl.DataFrame, stakes: pl.DataFrame | None) -> Holdings:
    """A loan that no order list of ours promised a return for gets the one that the model gives it out of fold."""
    return account(stakes, bundle.value(loans, out_of_fold=True), bundle.forecast)


def record(workspace: Workspace, orders: pl.DataFrame, basis: Path, model: Version, card: Card) -> str:
    """Keep `Portfolio.detailed` with its manifest and the `Basis` saved in `basis`, and return its id."""
    ledger, saved = Ledger(workspace.ledger), Basis.load(basis)
    code_hash = Code(workspace.import_memo).hash_of(module_of("score"), module_of("portfolio"))
    manifest: Manifest = {
        "model": {"version": model.number, "bundle": model.bundle, "training_data": card["data_hash"]},
        "data": {
            "basis": verify(basis),
            "listings": saved.scores.height,
            "listings_date": saved.scores.select(pl.max("snapshot_date").cast(pl.String)).item(),
        },
        "holdings": {"stakes": saved.stakes.height, "amount": float(saved.stakes["amount"].sum())},
        "parameters": saved.settings.model_dump(mode="json"),
        "code": {"version": __version__, "hash": code_hash},
    }
    list_id = ledger.record(orders.select(list(dict.fromkeys([*RECORDED, *saved.settings.caps]))), manifest)
    if not (kept := ledger.list_folder(list_id) / "basis").exists():
        copy_folder(basis, kept)
    return list_id
