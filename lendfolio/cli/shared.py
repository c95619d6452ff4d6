"""What the commands share: their workspace, their paths, and printing a result as words or as JSON."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lendfolio.errors import SettingsError
from lendfolio.progress import printable

if TYPE_CHECKING:
    from lendfolio.workspace import Workspace

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
PATH = click.Path(dir_okay=False, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def show(as_json: bool, result: Any, *paragraphs: str | None) -> None:
    text = json.dumps(result, indent=2, default=str) if as_json else "\n\n".join(filter(None, paragraphs))
    click.echo(printable(text))


def here(is_under_dvc: bool = False) -> "Workspace":
    """The workspace that holds the current folder."""
    from flows.workers import with_workers
    from lendfolio.workspace.opening import open_workspace

    return with_workers(open_workspace(is_under_dvc=is_under_dvc))


def refuse_overwrite(output: Path | None, *inputs: Path | None) -> None:
    if output and output.exists() and any(path and output.samefile(path) for path in inputs):
        raise SettingsError(f"The output {output} would overwrite an input. Give it another name.")
