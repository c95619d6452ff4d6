"""Printing a result, as words or as JSON."""

import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from lendfolio.errors import SettingsError

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
PATH = click.Path(dir_okay=False, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def show(as_json: bool, result: Any, *paragraphs: str | None) -> None:
    text = json.dumps(result, indent=2, default=str) if as_json else "\n\n".join(filter(None, paragraphs))
    click.echo(printable(text))


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(self.format(record)), err=True)


def show_progress(handler: logging.Handler | None = None, level: int = logging.INFO) -> None:
    """Send our own log, and only there, to the terminal or to `handler`."""
    logging.raiseExceptions = False  # a line that cannot reach Prefect is not worth a traceback
    for logger in map(logging.getLogger, ("lendfolio", "tasks", "flows")):
        logger.handlers, logger.propagate = [handler or _Progress()], False
        logger.setLevel(level)


def printable(text: str) -> str:
    """Ids and file names are users' text, and must not drive the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    cells = [list(header), *(["" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def refuse_overwrite(output: Path | None, *inputs: Path | None) -> None:
    if output and output.exists() and any(path and output.samefile(path) for path in inputs):
        raise SettingsError(f"The output {output} would overwrite an input. Give it another name.")
