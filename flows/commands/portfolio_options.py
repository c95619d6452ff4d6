"""The options that override the `portfolio` settings."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from lendfolio.errors import SettingsError

if TYPE_CHECKING:
    from lendfolio.settings.portfolio import PortfolioSettings

Command = TypeVar("Command", bound=Callable[..., Any])

# Values stay text until the settings read them, so that an option and params.yaml accept the same spellings.
OPTIONS = (
    click.option("--budget", metavar="N", help="All the money put into the account, what is already lent included."),
    click.option("--target-return", metavar="R", help="Take the least risk that earns this, such as 6% or 0.06."),
    click.option("--target-irr", metavar="R", help="Take the least risk that earns this IRR."),
    click.option("--max-risk", metavar="R", help="Stay within this risk. Without a target, earn the most within it."),
    click.option(
        "--objective",
        type=click.Choice(["least_risk", "most_return", "best_sharpe"]),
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
    click.option("--where", metavar="SQL", help="Buy only listings that meet this, such as \"grade IN ('A', 'B')\"."),
    click.option("--keep-flagged/--skip-flagged", default=None, help="Whether to buy listings outside the history."),
    click.option("--keep-expired/--skip-expired", default=None, help="Whether to buy listings that had expired."),
    click.option("--default-correlation", metavar="R", help="How far defaults move together in the outlook."),
)


def portfolio_options(command: Command) -> Command:
    """Add the options. The command receives them as keyword arguments, to pass to `with_options`."""
    for option in reversed(OPTIONS):
        command = option(command)
    return command


def with_options(base: "PortfolioSettings | None", options: Mapping[str, Any]) -> "PortfolioSettings":
    """`base` with the options that were given. None is for a file of scores, where nothing is left out unasked."""
    from pydantic import ValidationError

    from lendfolio.settings.portfolio import CAPPED_COLUMNS, EVERY_OTHER, PortfolioSettings

    base = base or PortfolioSettings(keep_flagged=True, keep_expired=True)
    given = {name: value for name, value in options.items() if value not in (None, ())}
    changes = _implied(given) | given
    for name in CAPPED_COLUMNS.keys() & given.keys():
        caps = (cap.rpartition("=") for cap in given[name])
        changes[name] = getattr(base, name) | {group or EVERY_OTHER: share for group, _, share in caps}
    try:
        return PortfolioSettings.model_validate(base.model_dump() | changes)
    except ValidationError as error:
        raise SettingsError(" ".join(map(_in_words, error.errors()))) from None


def _implied(given: Mapping[str, Any]) -> dict[str, Any]:
    """The way of asking that the options point to, which replaces the one in the settings."""
    targets = given.keys() & {"target_return", "target_irr"}
    if len(targets) == 2:
        raise SettingsError("--target-return and --target-irr are two ways to set one target. Give only one.")
    if targets and given.get("objective", "least_risk") != "least_risk":
        raise SettingsError(f"--objective {given['objective']} has no use for a target. Drop one or the other.")
    if targets:
        return {"objective": "least_risk", "target_irr": None}
    if given.get("objective") == "best_sharpe":
        return {"max_risk": None}
    return {"objective": "most_return"} if "max_risk" in given else {}


def _in_words(fault: Mapping[str, Any]) -> str:
    option = f"--{fault['loc'][0].replace('_', '-')}" if fault["loc"] else "The options do not fit together"
    if fault["type"] == "value_error":
        return f"{option}: {fault['ctx']['error']}."
    wanted = "should be a plain number, such as 15000" if fault["type"] == "float_parsing" else fault["msg"]
    return f"{option} {wanted.removeprefix('Input ')}, not {fault['input']!r}."
