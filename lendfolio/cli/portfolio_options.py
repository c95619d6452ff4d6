"""The options that override the `portfolio` settings."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

# Values stay text until the settings read them, so that an option and params.yaml accept the same spellings.
OPTIONS = (
    click.option("--budget", metavar="N", help="All the money put into the account, what is already lent included."),
    click.option("--target-return", metavar="R", help="Take the least risk that earns this, such as 6% or 0.06."),
    click.option("--target-irr", metavar="R", help="Take the least risk that earns this IRR."),
    click.option("--max-risk", metavar="R", help="Stay within this risk. Without a target, earn the most within it."),
    click.option(
        "--objective",
        type=click.Choice(["least_risk", "least_shortfall", "most_return", "best_sharpe"]),
        help="What to optimise. A target or --max-risk implies it.",
    ),
    click.option("--risk-free", metavar="R", help="The rate that the Sharpe ratio is measured from."),
    click.option("--note", metavar="N", help="Orders are multiples of this."),
    click.option("--min-stake", metavar="N", help="The smallest order."),
    click.option("--max-per-loan", metavar="N", help="The most to have in one loan, what is already held included."),
    *(
        click.option(
            f"--{group}-cap",
            metavar=f"[{group.upper()}=]SHARE",
            multiple=True,
            help=f"The most of the budget in any one {group} (40%), or in a named one ({example}). Repeats.",
        )
        for group, example in {"grade": "G=5%", "term": "60=25%", "purpose": "car=0", "state": "CA=15%"}.items()
    ),
    click.option(
        "--cap",
        "caps",
        metavar="COLUMN[:VALUE]=SHARE",
        multiple=True,
        help="The same for any column: each of its values (cluster=30%), or one (home_ownership:rent=20%). Repeats.",
    ),
    click.option("--where", metavar="SQL", help="Buy only listings that meet this, such as \"grade IN ('A', 'B')\"."),
    click.option("--keep-flagged/--skip-flagged", default=None, help="Whether to buy listings outside the history."),
    click.option("--keep-expired/--skip-expired", default=None, help="Whether to buy listings that had expired."),
    click.option(
        "--risk-model",
        type=click.Choice(["correlated", "independent"]),
        help="Whether risk counts the economy and the model's uncertainty, or only each loan's own luck.",
    ),
    click.option("--default-correlation", metavar="R", help="How far the economy moves defaults together."),
)


def portfolio_options(command: Command) -> Command:
    """Add the options. The command receives them as keyword arguments, to pass to `with_options`."""
    for option in reversed(OPTIONS):
        command = option(command)
    return command
