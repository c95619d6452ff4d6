"""What was ordered, and how what is owned is doing."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from flows.commands.investing import REMEMBERED, holdings_option, orders_table, read_holdings
from flows.commands.output import PATH, json_option, show, table
from lendfolio.errors import LendfolioError, SettingsError

if TYPE_CHECKING:
    from lendfolio.portfolio import Ledger
    from tasks.workspace import Workspace

id_argument = click.argument("list_id", metavar="ID")
loans_argument = click.argument("loan_ids", metavar="[LOAN_ID]...", nargs=-1)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def orders(context: click.Context, as_json: bool) -> None:
    """List the order lists, and mark them placed or cancelled. ID may be `latest`, or the start of an id."""
    if not context.invoked_subcommand:
        context.invoke(list_orders, as_json=as_json)


@orders.command("list")
@json_option
def list_orders(as_json: bool) -> None:
    """Every order list, oldest first."""
    lists = _ledger()[1].lists()
    rows = [
        (name, when[:16].replace("T", " "), count, *(f"{x:,.2f}" for x in sums))
        for name, when, count, *sums in lists.rows()
    ]
    show(as_json, lists.to_dicts(), table(lists.columns, rows) if rows else "There are no order lists yet.")


@orders.command("show")
@id_argument
@click.option("-o", "--output", type=PATH, help="Write the orders to this CSV file.")
@json_option
def show_orders(list_id: str, output: Path | None, as_json: bool) -> None:
    """One list's orders, and what they were made from."""
    from lendfolio.files import write_csv

    _, ledger, list_id = _ledger(list_id)
    listed, manifest = ledger.orders(list_id), ledger.manifest(list_id)
    if output:
        write_csv(listed, output)
    made = (
        f"List {list_id}, from {manifest['data']['listings']:,} listings of {manifest['data']['listings_date']}, "
        f"model version {manifest['model']['version']} and Lendfolio {manifest['code']['version']}."
    )
    show(as_json, {"id": list_id, "manifest": manifest, "orders": listed.to_dicts()}, made, orders_table(listed))


@orders.command()
@id_argument
@loans_argument
@json_option
def placed(list_id: str, loan_ids: tuple[str, ...], as_json: bool) -> None:
    """Mark a list, or some of its orders, as placed. They then count as owned."""
    _mark(list_id, "placed", loan_ids, as_json)


@orders.command()
@id_argument
@loans_argument
@json_option
def cancelled(list_id: str, loan_ids: tuple[str, ...], as_json: bool) -> None:
    """Mark a list, or some of its orders, as cancelled. Their money is free again."""
    _mark(list_id, "cancelled", loan_ids, as_json)


@orders.command()
@id_argument
@json_option
def reproduce(list_id: str, as_json: bool) -> None:
    """Work a list out again from its manifest, and check that the orders are the same."""
    from dataclasses import replace

    from lendfolio.bundle import Bundle
    from lendfolio.registry import Version
    from tasks.workspace.investing import Basis
    from tasks.workspace.models import registry_of

    workspace, ledger, list_id = _ledger(list_id)
    manifest, basis = ledger.manifest(list_id), Basis.load(ledger.list_folder(list_id) / "basis")
    model = Version(manifest["model"]["version"], manifest["model"]["bundle"])
    bundle = Bundle.load(registry_of(workspace).path(model))
    again = replace(basis, scores=bundle.score(basis.scores, basis.bids)).choose(bundle.forecast).orders
    if not again.select("loan_id", "amount").equals(ledger.orders(list_id).select("loan_id", "amount")):
        raise LendfolioError(
            f"List {list_id} comes out differently now. It was made by Lendfolio {manifest['code']['version']} "
            f"(code {manifest['code']['hash']}): install that release to reproduce it."
        )
    result = {"id": list_id, "reproduced": True, "orders": again.height}
    show(
        as_json, result, f"List {list_id} is reproduced: the same {again.height:,} orders, from version {model.number}."
    )


@click.command()
@holdings_option
@click.option("--book", "whole_book", is_flag=True, help="Every loan of the book in full, as its lender sees it.")
@json_option
def holdings(holdings: Path | None, whole_book: bool, as_json: bool) -> None:
    """How your notes are doing. With nothing owned, or with --book, how the whole book is."""
    from flows.launch import read_inputs
    from lendfolio.bundle import Bundle
    from lendfolio.portfolio import describe_account
    from tasks.workspace.book import whole_book as book_of
    from tasks.workspace.investing import account_of, held_loans
    from tasks.workspace.models import registry_of, required_champion

    if holdings and whole_book:
        raise SettingsError("--holdings is for an investor's notes and --book for a lender's loans. Give only one.")
    workspace, ledger, _ = _ledger()
    bundle = Bundle.load(registry_of(workspace).path(required_champion(workspace)))
    read_inputs(workspace.root)
    if holdings:
        with workspace.in_turn():
            ledger.set_outside(read_holdings(holdings, workspace.params.data))
    stakes = ledger.stakes()
    if whole_book or (stakes.is_empty() and not holdings):
        result = account_of(bundle, book_of(workspace), None)
    else:
        result = account_of(bundle, held_loans(workspace, stakes), stakes)
    result["simulated"] = bundle.card["simulated"]
    show(
        as_json,
        result,
        "These loans are simulated." * result["simulated"],
        describe_account(result),
        REMEMBERED if holdings else None,
    )


def _ledger(list_id: str = "") -> tuple["Workspace", "Ledger", str]:
    from lendfolio.portfolio import Ledger
    from tasks.workspace import Workspace

    workspace = Workspace.find()
    ledger = Ledger(workspace.ledger)
    return workspace, ledger, list_id and ledger.list_folder(list_id).name


def _mark(list_id: str, status: Literal["placed", "cancelled"], loan_ids: tuple[str, ...], as_json: bool) -> None:
    from lendfolio.portfolio.prose import counted

    workspace, ledger, list_id = _ledger(list_id)
    with workspace.in_turn():  # a run in progress has counted the money already
        marked: dict[str, Any] = ledger.mark(list_id, status, loan_ids)
    twice = marked["also_placed_in_other_lists"] if status == "placed" else []
    show(
        as_json,
        marked,
        f"Marked {counted(marked['orders'], 'order')} of list {list_id} {status}, for ${marked['amount']:,.2f}."
        + f" {marked['unchanged']:,} stay as they were." * bool(marked["unchanged"]),
        f"{len(twice):,} of these loans were also placed in another list, and now count twice." * bool(twice),
    )
