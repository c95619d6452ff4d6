"""The investor's daily commands. They start no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lendfolio.cli.data_options import data_options
from lendfolio.cli.portfolio_options import portfolio_options
from lendfolio.cli.shared import INPUT, PATH, here, json_option, refuse_overwrite, show
from lendfolio.errors import SettingsError

if TYPE_CHECKING:
    from lendfolio.portfolio import Portfolio

SHOWN_ORDERS = 20
REMEMBERED = "The ledger now has these holdings as all that was bought elsewhere, and later runs will count them."
PLACING = "This is order list {0}. Once it is placed, say so: lendfolio orders placed {0}"
bids_option = click.option("--bids", type=INPUT, multiple=True, help="The bids on these listings. Repeats.")
holdings_option = click.option("--holdings", type=INPUT, help="All that was bought elsewhere: loan_id, amount.")


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=INPUT)
@click.option("-o", "--output", type=PATH, required=True, help="The CSV file to write.")
@bids_option
@data_options
@json_option
def score(paths: tuple[Path, ...], output: Path, bids: tuple[Path, ...], data: dict[str, Any], as_json: bool) -> None:
    """Give every listing its chance of default, IRR, expected return, risk and reasons, from the champion."""
    from lendfolio.workspace import investing

    refuse_overwrite(output, *paths, *bids)
    done = investing.score(here(), paths, output, bids, data)
    counts, kind = done.counts, "simulated listings" if done.simulated else "listings"
    show(
        as_json,
        {**counts, "model": done.model, "simulated": done.simulated, "output": output},
        f"Scored {counts['scored']:,} {kind} with version {done.model} into {output}: "
        f"{counts['flagged']:,} are flagged, and {counts['refused']:,} more could not be scored.",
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
    from lendfolio.reports import describe_outlook

    refuse_overwrite(output, path, scores, holdings, *bids)
    if scores and not path and not bids:
        from lendfolio.account.user_files import choose_from_files
        from lendfolio.settings.data import DataSettings
        from lendfolio.settings.options import with_options

        chosen = choose_from_files(scores, holdings, with_options(None, options), DataSettings(**data))
        _show_orders(chosen, output, as_json, {})
    elif path and not scores:
        from lendfolio.workspace import investing

        made = investing.invest(here(), path, holdings, bids, data, options)
        _show_orders(
            made.portfolio,
            output,
            as_json,
            {"list_id": made.list_id, "model": made.model, "simulated": made.simulated, "outlook": made.outlook},
            describe_outlook(made.outlook) if made.list_id else None,
            REMEMBERED if holdings else None,
            made.list_id and PLACING.format(made.list_id),
            heading="These figures are for a simulated marketplace." if made.simulated else None,
        )
    else:
        raise SettingsError("Give either a file of listings (with its --bids, if any) or --scores.")


def _show_orders(
    chosen: "Portfolio",
    output: Path | None,
    as_json: bool,
    more: dict[str, Any],
    *paragraphs: str | None,
    heading: str | None = None,
) -> None:
    from lendfolio.files import write_csv
    from lendfolio.reports import describe
    from lendfolio.reports.prose import orders_table

    if output:
        write_csv(chosen.orders, output)
    listed = f"Wrote {output}." if output else orders_table(chosen.orders, SHOWN_ORDERS)
    result = {"summary": chosen.summary, **more, "orders": chosen.orders.to_dicts()}
    show(as_json, result, heading, listed, describe(chosen.summary), *paragraphs)
