"""The workspace's order lists, and the notes that came of them."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from lendfolio.account import Holdings, Ledger
from lendfolio.account.ledger import Manifest, Marked
from lendfolio.errors import LendfolioError
from lendfolio.registry import Version
from lendfolio.workspace import Workspace
from lendfolio.workspace.basis import Basis, account_of, held_loans
from lendfolio.workspace.book import whole_book
from lendfolio.workspace.models import load_bundle, required_champion


class OrderList(NamedTuple):
    id: str
    manifest: Manifest
    orders: pl.DataFrame


class Standing(Holdings):
    simulated: bool


def order_lists(workspace: Workspace) -> pl.DataFrame:
    return Ledger(workspace.ledger).lists()


def order_list(workspace: Workspace, list_id: str) -> OrderList:
    """`list_id` may be `latest`, or the start of an id."""
    ledger = Ledger(workspace.ledger)
    list_id = ledger.list_folder(list_id).name
    return OrderList(list_id, ledger.manifest(list_id), ledger.orders(list_id))


def mark(
    workspace: Workspace, list_id: str, status: Literal["placed", "cancelled"], loan_ids: tuple[str, ...]
) -> Marked:
    ledger = Ledger(workspace.ledger)
    list_id = ledger.list_folder(list_id).name  # before waiting, or `latest` could come to mean a list not yet seen
    with workspace.in_turn():  # a run in progress has counted the money already
        return ledger.mark(list_id, status, loan_ids)


def reproduce(workspace: Workspace, list_id: str) -> OrderList:
    """Work a list out again from its basis, and return it if the orders are the same."""
    listed = order_list(workspace, list_id)
    model, code = listed.manifest["model"], listed.manifest["code"]
    basis = Basis.load(Ledger(workspace.ledger).list_folder(listed.id) / "basis")
    bundle = load_bundle(workspace, Version(model["version"], model["bundle"]))
    again = replace(basis, scores=bundle.score(basis.scores, basis.bids)).choose(bundle.forecast).orders
    if not again.select("loan_id", "amount").equals(listed.orders.select("loan_id", "amount")):
        raise LendfolioError(
            f"List {listed.id} comes out differently now. It was made by Lendfolio {code['version']} "
            f"(code {code['hash']}): install that release to reproduce it."
        )
    return listed


def standing(workspace: Workspace, holdings: Path | None, of_whole_book: bool) -> Standing:
    """How the notes are doing on the newest book. With nothing owned, how the whole book is."""
    from lendfolio.account.user_files import read_holdings
    from lendfolio.workspace.graph import read_inputs

    ledger, bundle = Ledger(workspace.ledger), load_bundle(workspace, required_champion(workspace))
    read_inputs(workspace)
    if holdings:
        with workspace.in_turn():
            ledger.set_outside(read_holdings(holdings, workspace.params.data))
    stakes = ledger.stakes()
    if of_whole_book or (stakes.is_empty() and not holdings):
        figures = account_of(bundle, whole_book(workspace), None)
    else:
        figures = account_of(bundle, held_loans(workspace, stakes), stakes)
    return Standing(**figures, simulated=bundle.card["simulated"])
