"""Making a workspace and running its pipeline."""

from pathlib import Path
from typing import Any

import click

from lendfolio.cli.data_options import data_options
from lendfolio.cli.portfolio_options import portfolio_options
from lendfolio.cli.shared import INPUT, here, json_option, show
from lendfolio.errors import SettingsError

FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, default="demo")
@json_option
def demo(folder: Path, as_json: bool) -> None:
    """Simulate a marketplace and run everything on it, in DIR (by default ./demo)."""
    from lendfolio.workspace.create import demo_workspace

    _run(demo_workspace(folder).root, as_json, {})


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--loans", type=INPUT, multiple=True, required=True, help="A loan book. Repeats.")
@click.option("--listings", type=INPUT, multiple=True, help="The listings to choose from.")
@click.option("--bids", type=INPUT, multiple=True, help="Who funded which loans and listings.")
@click.option("--mapping", type=INPUT, help="A YAML file that says what a lender's columns mean.")
@click.option("--as-of", type=click.DateTime(["%Y-%m-%d"]), help="Use only what was known on this date.")
@data_options
@json_option
def init(folder: Path, mapping: Path | None, as_of: Any, data: dict[str, Any], as_json: bool, **files: Any) -> None:
    """Make a workspace in DIR, with copies of the files."""
    from lendfolio.settings.data import DataSettings
    from lendfolio.workspace.create import create_tracked

    workspace = create_tracked(folder, files, mapping, DataSettings(**data), as_of and as_of.date())
    next_step = (
        f"Set your budget and target in {folder / 'params.yaml'}, go into the folder, and start `lendfolio run`."
    )
    show(as_json, {"workspace": workspace.root}, f"Made the workspace {workspace.root}.\n{next_step}")


@click.command()
@portfolio_options
@json_option
def run(as_json: bool, **options: Any) -> None:
    """Run whatever is out of date, from the raw files to the orders and the report.

    The options replace the portfolio settings of params.yaml for this run alone.
    """
    _run(None, as_json, {name: value for name, value in options.items() if value not in (None, ())})


@click.command(hidden=True)
@click.argument("name")
def stage(name: str) -> None:
    """Run one stage of dvc.yaml. DVC calls this."""
    from lendfolio.workspace.stages import run_stage

    workspace = here(is_under_dvc=True)
    with workspace.locked():
        run_stage(name, workspace)


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--loans", type=click.IntRange(1, 20_000_000), default=8000, show_default=True)
@click.option("--listings", type=click.IntRange(0, 20_000_000), default=400, show_default=True)
@click.option(
    "--months", type=click.IntRange(1, 600), default=60, show_default=True, help="Over which loans are issued."
)
@click.option("--end", type=click.DateTime(["%Y-%m", "%Y-%m-%d"]), default="2024-12", help="The book's last month.")
@click.option("--investors", type=click.IntRange(0, 5_000_000), default=600, show_default=True, help="0 for no bids.")
@click.option("--bids-per-loan", type=click.IntRange(1, 1000), default=25, show_default=True)
@click.option(
    "--investor-skill", type=click.FloatRange(0, 10), default=1.0, show_default=True, help="0 for random bids."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@json_option
def simulate(folder: Path, end: Any, as_json: bool, **market: Any) -> None:
    """Write a simulated marketplace into DIR, as ordinary input files."""
    from lendfolio.simulator import Marketplace, write_marketplace

    if existing := [name for name in ("loans.csv", "listings.csv", "bids.csv") if (folder / name).exists()]:
        raise SettingsError(f"{folder} already has {', '.join(existing)}. Choose another folder.")
    paths = write_marketplace(Marketplace(end=end.date(), **market), folder)
    show(as_json, paths, "\n".join(f"Wrote simulated {kind} to {path}" for kind, path in paths.items()))


def _run(folder: Path | None, as_json: bool, options: dict[str, Any]) -> None:
    from flows import launch
    from lendfolio.reports import headline
    from lendfolio.workspace.opening import open_workspace

    facts, reports = launch.run(folder, **options), open_workspace(folder).reports
    places = f"Orders: {reports / 'orders.csv'}\nReport: {reports / 'index.html'}"
    show(as_json, facts, "\n".join(headline(facts)), places)
