"""What was ordered, and how what is owned is doing."""

from pathlib import Path
from typing import Literal

import click

from lendfolio.cli.investing import REMEMBERED, holdings_option
from lendfolio.cli.shared import PATH, here, json_option, show
from lendfolio.errors import SettingsError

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
    from lendfolio.reports import table
    from lendfolio.workspace.orders import order_lists

    lists = order_lists(here())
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
    from lendfolio.reports.prose import orders_table
    from lendfolio.workspace.orders import order_list

    list_id, manifest, listed = order_list(here(), list_id)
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
    from lendfolio.workspace.orders import reproduce as reproduced

    list_id, manifest, listed = reproduced(here(), list_id)
    show(
        as_json,
        {"id": list_id, "reproduced": True, "orders": listed.height},
        f"List {list_id} is reproduced: the same {listed.height:,} orders, "
        f"from version {manifest['model']['version']}.",
    )


@click.command()
@holdings_option
@click.option("--book", "whole_book", is_flag=True, help="Every loan of the book in full, as its lender sees it.")
@json_option
def holdings(holdings: Path | None, whole_book: bool, as_json: bool) -> None:
    """How your notes are doing. With nothing owned, or with --book, how the whole book is."""
    from lendfolio.reports import describe_account
    from lendfolio.workspace.orders import standing

    if holdings and whole_book:
        raise SettingsError("--holdings is for an investor's notes and --book for a lender's loans. Give only one.")
    result = standing(here(), holdings, whole_book)
    heading = "These loans are simulated." if result["simulated"] else None
    show(as_json, result, heading, describe_account(result), REMEMBERED if holdings else None)


def _mark(list_id: str, status: Literal["placed", "cancelled"], loan_ids: tuple[str, ...], as_json: bool) -> None:
    from lendfolio.reports.prose import counted
    from lendfolio.workspace.orders import mark

    marked = mark(here(), list_id, status, loan_ids)
    done = f"Marked {counted(marked['orders'], 'order')} of list {marked['id']} {status}, for ${marked['amount']:,.2f}."
    if marked["unchanged"]:
        done += f" {marked['unchanged']:,} stay as they were."
    twice = len(marked["also_placed_in_other_lists"]) if status == "placed" else 0
    warning = f"{twice:,} of these loans were also placed in another list, and now count twice." if twice else None
    show(as_json, marked, done, warning)
