"""The options that settle how a file is read."""

import functools
from collections.abc import Callable
from typing import Any

import click

DATA_OPTIONS: dict[str, dict[str, Any]] = {
    "snapshot_date": {
        "type": click.DateTime(["%Y-%m-%d"]),
        "callback": lambda context, option, moment: moment and moment.date(),
        "help": "When the newest loan book was taken.",
    },
    "date_order": {"type": click.Choice(["day_first", "month_first"]), "help": "How to read 01/02/2024."},
    "decimal_mark": {"type": click.Choice(["point", "comma"]), "help": "How to read 1.234 and 1,234."},
    "rate_unit": {"type": click.Choice(["percent", "fraction"]), "help": "How to read an interest rate of 1.5."},
    "encoding": {"help": "Of text that is neither Unicode nor Western Windows, such as cp1250."},
    "accept": {
        "type": click.Choice(["vanished_loans", "falling_payments", "odd_installments"]),
        "multiple": True,
        "help": "Go on despite this anomaly.",
    },
}


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of `DataSettings`. The command gets those that were given as one dict, `data`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        data = {name: value for name in DATA_OPTIONS if (value := options.pop(name))}
        return command(*arguments, data=data, **options)

    for name, details in reversed(DATA_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **details)(gathered)
    return gathered
