"""The `lendfolio` command."""

import sys

import click

from flows.commands.inspect import inspect
from lendfolio import __version__
from lendfolio.errors import LendfolioError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def cli() -> None:
    """From a loan history and today's listings to the orders to place."""


cli.add_command(inspect)


def main() -> None:
    try:
        cli()
    except LendfolioError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
    except OSError as error:
        click.echo(f"Error: {error}. Check the path, its permissions and the free disk space.", err=True)
        sys.exit(1)
