"""The investor's daily commands. They start no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flows.commands.data_options import data_options
from flows.commands.output import INPUT, PATH, json_option, refuse_overwrite, show, table
from flows.commands.portfolio_options import portfolio_options, with_options
from lendfolio.errors import SettingsError

if TYPE_CHECKING:
    import polars as pl

    from lendfolio.portfolio import Portfolio
    from lendfolio.reading import DataSettings

SHOWN_ORDERS = 20
REMEMBERED = "The ledger now has these holdings as all that was bought elsewhere, and later runs will count them."
bids_option = click.option("--bids", type=INPUT, multiple=True, help="The bids on these listings. Repeats.")
holdings_option = click.option("--holdings", type=INPUT, help="All that was bought elsewhere: loan_id, amount.")


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=INPUT)
@click.option("-o", "--output", type=PATH, required=True, help="The CSV file to write.")
@bids_option
@data_options
@json_option
def score(paths: tuple[Path, ...], output: Path, bids: tuple[Path, ...], data: dict[str, Any], as_json: bool) -> None:
    """Give every listing its chance of default, expected return, risk and reasons, from the champion."""
    from flows.cluster import mapper_of
    from tasks.workspace import Workspace
    from tasks.workspace.models import registry_of, required_champion

    refuse_overwrite(output, *paths, *bids)
    workspace = Workspace.find()
    champion, settings = required_champion(workspace), workspace.listing_settings.model_copy(update=data)

    from lendfolio.bundle import Bundle
    from lendfolio.scoring import score_files

    bundle = Bundle.load(registry_of(workspace).path(champion))
    mapper = mapper_of(workspace) if len(paths) > 1 else map
    counts = score_files(bundle, paths, output, _bids(bids, settings), workspace.mapping, settings, mapper)
    show(
        as_json,
        counts | {"model": champion.number, "simulated": bundle.card["simulated"], "output": output},
        f"Scored {counts['scored']:,} {'simulated ' * bundle.card['simulated']}listings with version {champion.number} "
        f"into {output}: {counts['flagged']:,} are flagged, and {counts['refused']:,} more could not be scored.",
    )


@click.command()
@click.argument("path", metavar="[FILE]", required=False, type=INPUT)
@click.option(
    "--scores", type=INPUT, help="In place of FILE and a workspace: loan_id, expected_return, risk, available."
)
@click.option("-o", "--output", type=PATH, help="The CSV file to write the orders to.")
@holdings_option
@bids_option
@portfolio_options
@data_options
@json_option
def invest(
    path: Path | None,
    scores: Path | None,
    output: Path | None,
    holdings: Path | None,
    bids: tuple[Path, ...],
    data: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Choose the orders to place on the listings in FILE."""
    from lendfolio.files import write_csv
    from lendfolio.portfolio import describe, describe_outlook

    refuse_overwrite(output, path, scores, holdings, *bids)
    if path and not scores:
        chosen, extras = _in_workspace(path, holdings, bids, data, options)
    elif scores and not path and not bids:
        chosen, extras = _from_scores(scores, holdings, data, options), {}
    else:
        raise SettingsError("Give either a file of listings (with its --bids, if any) or --scores.")
    if output:
        write_csv(chosen.orders, output)
    list_id = extras.get("list_id")
    show(
        as_json,
        {"summary": chosen.summary, **extras, "orders": chosen.orders.to_dicts()},
        "These figures are for a simulated marketplace." * extras.get("simulated", False),
        None if output else orders_table(chosen.orders, SHOWN_ORDERS),
        describe(chosen.summary),
        describe_outlook(extras["outlook"]) if list_id else None,
        REMEMBERED if holdings and path else None,
        f"Wrote {output}." if output else None,
        list_id and f"This is order list {list_id}. Once it is placed, say so: lendfolio orders placed {list_id}",
    )


def read_holdings(path: Path, settings: "DataSettings") -> "pl.DataFrame":
    import polars as pl

    from lendfolio.portfolio.notes import STAKES
    from lendfolio.reading import read_table

    return read_table(path, {"loan_id": pl.String, "amount": pl.Float64}, STAKES, settings)


def orders_table(orders: "pl.DataFrame", most: int | None = None) -> str | None:
    forms = {"loan_id": "", "amount": ",.2f", "expected_return": ".2%", "risk": ".2%", "grade": "", "term_months": ""}
    forms |= dict.fromkeys(("expiry_date", "review_status", "order_status"), "")
    names = [name for name in forms if name in orders and orders[name].count()]
    rows = [
        [None if cell is None else format(cell, forms[name]) for name, cell in zip(names, row, strict=True)]
        for row in orders.select(names)[:most].rows()
    ]
    rest = f"\n... {orders.height:,} in all; -o writes every one." * (len(rows) < orders.height)
    return table(names, rows) + rest if rows else None


def _in_workspace(
    path: Path, holdings: Path | None, bid_files: tuple[Path, ...], data: dict[str, Any], options: dict[str, Any]
) -> tuple["Portfolio", dict[str, Any]]:
    from tasks.workspace import Workspace
    from tasks.workspace.models import registry_of, required_champion

    workspace = Workspace.find()
    wanted, settings = (
        with_options(workspace.params.portfolio, options),
        workspace.listing_settings.model_copy(update=data),
    )
    champion = required_champion(workspace)

    from tempfile import TemporaryDirectory

    from lendfolio.bundle import Bundle
    from lendfolio.portfolio import Ledger, outlook
    from lendfolio.reading import read_book
    from lendfolio.scoring import score_reading
    from tasks.workspace.investing import Basis, record

    bundle, bids = Bundle.load(registry_of(workspace).path(champion)), _bids(bid_files, settings)
    reading = read_book([path], workspace.mapping, settings)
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
        chosen.summary["cautions"].append(f"{refused:,} rows could not be read. `lendfolio inspect` says why.")
    return chosen, {
        "list_id": list_id,
        "model": champion.number,
        "simulated": bundle.card["simulated"],
        "outlook": outlook(chosen.detailed, bundle.forecast, wanted),
    }


def _from_scores(path: Path, holdings: Path | None, data: dict[str, Any], options: dict[str, Any]) -> "Portfolio":
    import polars as pl

    from lendfolio.portfolio import Owned, choose
    from lendfolio.reading import DataSettings, read_table

    wanted, settings = with_options(None, options), DataSettings(**data)
    needed = {"loan_id": pl.String} | dict.fromkeys(("expected_return", "risk", "available"), pl.Float64)
    optional: dict[str, Any] = {"pd": pl.Float64, "term_months": pl.Int32, "interest_rate": pl.Float64}
    optional |= dict.fromkeys(("grade", "purpose", "state", "review_status", "reasons", "flags"), pl.String)
    optional |= dict.fromkeys(("expiry_date", "snapshot_date"), pl.Date)
    scores = read_table(path, needed, optional, settings)
    return choose(scores, wanted, Owned.of(read_holdings(holdings, settings), scores) if holdings else None)


def _bids(paths: tuple[Path, ...], settings: "DataSettings") -> "pl.DataFrame | None":
    from lendfolio.reading import read_bids

    return read_bids(paths, settings).bids if paths else None
