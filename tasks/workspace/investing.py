"""From scores and holdings to a recorded order list: the same for the pipeline, `invest` and `orders reproduce`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from lendfolio import __version__
from lendfolio.errors import InputError
from lendfolio.files import copy_folder
from lendfolio.portfolio import Forecast, Ledger, Owned, Portfolio, PortfolioSettings, account, choose
from lendfolio.portfolio.notes import STAKES
from lendfolio.portfolio.orders import ORDER_COLUMNS
from lendfolio.registry import Version
from lendfolio.storage import MANIFEST, retrieve, store, verify
from tasks.workspace import Workspace
from tasks.workspace.book import whole_book
from tasks.workspace.code import code_hash

if TYPE_CHECKING:
    from lendfolio.bundle import Bundle


@dataclass(frozen=True)
class Basis:
    """Everything but the model that an order list follows from."""

    scores: pl.DataFrame
    bids: pl.DataFrame | None
    stakes: pl.DataFrame
    held: pl.DataFrame | None  # the book's rows for the stakes
    settings: PortfolioSettings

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
        return cls(scores, bids, stakes, held_loans(workspace, stakes) if stakes.height else None, settings)

    def owned(self, forecast: Forecast) -> Owned:
        return Owned.of(self.stakes, self.scores, self.held, forecast)

    def choose(self, forecast: Forecast) -> Portfolio:
        return choose(self.scores, self.settings, self.owned(forecast), forecast)

    def save(self, folder: Path) -> None:
        store(vars(self) | {"settings": self.settings.model_dump(mode="json")}, folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).exists():
            raise InputError(f"{folder} is missing. A list can be reproduced only in the workspace that made it.")
        state = retrieve(folder)
        return cls(settings=PortfolioSettings(**state.pop("settings")), **state)


def held_loans(workspace: Workspace, stakes: pl.DataFrame) -> pl.DataFrame:
    book = whole_book(workspace)
    # The newest row comes along, so that the part has the whole book's date.
    return book.filter(
        pl.col("loan_id").is_in(stakes["loan_id"].implode())
        | (pl.int_range(pl.len()) == pl.col("snapshot_date").arg_max())
    )


def account_of(bundle: "Bundle", loans: pl.DataFrame, stakes: pl.DataFrame | None) -> dict[str, Any]:
    """A loan that no order list of ours promised a return for gets the one that the model gives it out of fold."""
    return account(stakes, bundle.value(loans, out_of_fold=True), bundle.forecast)


def record(workspace: Workspace, orders: pl.DataFrame, basis: Path, model: Version, card: dict[str, Any]) -> str:
    """Keep `Portfolio.detailed` with its manifest and the `Basis` saved in `basis`, and return its id."""
    ledger, saved = Ledger(workspace.ledger), Basis.load(basis)
    manifest = {
        "model": {"version": model.number, "bundle": model.bundle, "training_data": card["data_hash"]},
        "data": {
            "basis": verify(basis),
            "listings": saved.scores.height,
            "listings_date": saved.scores["snapshot_date"].max(),
        },
        "holdings": {"stakes": saved.stakes.height, "amount": saved.stakes["amount"].sum()},
        "parameters": saved.settings.model_dump(mode="json"),
        "code": {"version": __version__, "hash": code_hash("tasks.score", "tasks.portfolio")},
    }
    # The ledger goes into git, so it gets what caps and cash need of each listing, and no more.
    list_id = ledger.record(orders.select(list(dict.fromkeys([*ORDER_COLUMNS, *STAKES]))), manifest)
    if not (kept := ledger.list_folder(list_id) / "basis").exists():
        copy_folder(basis, kept)
    return list_id
