"""`lendfolio compare` and `lendfolio backtest`."""

from collections.abc import Callable
from typing import Any

import click

from lendfolio.cli.shared import here, json_option, show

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
    from lendfolio.reports.study import describe_study
    from lendfolio.workspace.studies import run_study

    study = run_study(here(), name, **{option: value for option, value in options.items() if value not in (None, ())})
    show(as_json, study.as_dict(), *describe_study(study))
