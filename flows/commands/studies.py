"""`lendfolio compare` and `lendfolio backtest`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from flows.commands.output import json_option, show

if TYPE_CHECKING:
    from lendfolio.studies.study import Study

CHARTED = "Growth"  # a row for every month, which only the report's chart can show
TARGETS = click.option(
    "--target-return",
    "targets",
    metavar="R",
    multiple=True,
    help="Such as 6% or 0.06. Repeats. By default the settings'.",
)


def month_option(flag: str, name: str, text: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        flag,
        name,
        type=click.DateTime(["%Y-%m", "%Y-%m-%d"]),
        metavar="YYYY-MM",
        callback=lambda context, option, moment: moment and moment.date(),
        help=text,
    )


@click.group()
def compare() -> None:
    """Repeat the two source papers' experiments on the workspace's loans."""


@compare.command()
@month_option("--from", "start", "Judge on the loans issued from then on. By default the last quarter or so.")
@json_option
def models(as_json: bool, **options: Any) -> None:
    """Compare eight default models, with and without clustering, on later loans."""
    _run("models", options, as_json)


@compare.command()
@TARGETS
@click.option("--budget", "budgets", metavar="N", multiple=True, help="To invest in each fold. Repeats.")
@click.option("--folds", type=click.IntRange(2), help="The most folds to deal. By default 120; the paper has 24.")
@click.option("--fold-size", type=click.IntRange(2), help="Loans in each fold. By default the paper's 172.")
@click.option("--seed", type=click.IntRange(0), help="Deal other folds.")
@json_option
def strategies(as_json: bool, **options: Any) -> None:
    """Compare ways to value loans by what they earn in random folds.

    Without a budget or a target it runs the settings' own, targets of 4% and 4.5%, and the paper's nine combinations.
    """
    _run("strategies", options, as_json)


@click.command()
@month_option("--from", "start", "The first month to buy in. By default halfway through the book.")
@month_option("--until", "end", "The last. By default the latest whose loans have been watched for a year.")
@TARGETS
@click.option("--budget", metavar="N", help="All the money put into the account.")
@click.option("--phase-in", type=click.IntRange(1), metavar="MONTHS", help="Lend it over this many. By default 12.")
@click.option("--retrain-every", type=click.IntRange(1), metavar="MONTHS", help="By default 3.")
@json_option
def backtest(as_json: bool, **options: Any) -> None:
    """Walk through the book's months, investing and reinvesting with only what was known in each."""
    _run("backtest", options, as_json)


def _run(name: str, options: dict[str, Any], as_json: bool) -> None:
    from flows.studies import run_study

    study = run_study(name, **{option: value for option, value in options.items() if value not in (None, ())})
    if as_json:
        show(as_json, study.as_dict())
    else:
        print_study(study)


def print_study(study: "Study") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    console.print(study.title, style="bold")
    for caption in study.tables:
        if caption == CHARTED:
            continue
        cells = study.as_text(caption)
        table = Table(title=caption, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
        for name in cells.columns:
            # Words wrap and figures never do, so a narrow terminal cannot cut a number short.
            is_figure = name in study.formats
            least = max(map(len, [*name.split(), *(cells[name] if is_figure else " ".join(cells[name]).split())]))
            table.add_column(name, justify="right" if is_figure else "left", min_width=least)
        for row in cells.iter_rows():
            table.add_row(*row)
        console.print()
        console.print(table, crop=False)
    for note in study.notes:
        console.print(f"- {note}")
