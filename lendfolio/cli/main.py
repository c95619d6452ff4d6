"""The `lendfolio` command."""

import gc
import os
import sys

import click

from lendfolio import __version__
from lendfolio.cli import investing, ledger, models, operating, studies, workspace
from lendfolio.cli.inspect import inspect
from lendfolio.errors import ServerError, explained
from lendfolio.process import collect_rarely
from lendfolio.progress import printable, show_progress


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def cli() -> None:
    """From a loan history and today's listings to the orders to place."""


for command in (
    *(workspace.demo, workspace.init, workspace.run, workspace.simulate, workspace.stage, inspect),
    *(investing.score, investing.invest, ledger.orders, ledger.holdings),
    *(operating.serve, operating.monitor, operating.retrain, models.models, studies.backtest, studies.compare),
):
    cli.add_command(command)


def main() -> None:
    collect_rarely()
    show_progress()
    try:
        cli()
    except Exception as error:
        if os.environ.get("LENDFOLIO_TRACEBACK"):
            raise
        click.echo(printable(f"Error: {explained(error)}"), err=True)
        if isinstance(error, ServerError):
            os._exit(error.exit_code)  # on a normal exit, Prefect would go on calling that server for minutes
        sys.exit(getattr(error, "exit_code", 1))
    finally:
        gc.freeze()  # or Python would spend half a second collecting the libraries' objects on its way out
