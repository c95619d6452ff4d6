"""Time each step beside its peer, and print Markdown tables. All data is simulated unless --book gives some."""

import platform
from importlib import import_module
from pathlib import Path

import click
import psutil

import lendfolio  # noqa: F401  (switches usage reporting off before any peer is imported)
from benchmarks.harness import HEADER, Row

GROUPS = ("reading", "model", "valuation", "portfolio", "commands")


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS))
@click.option("--quick", is_flag=True, help="Only the small sizes.")
@click.option("--book", type=Path, help="Compare the models on this book of closed loans, and do nothing else.")
def main(groups: tuple[str, ...], quick: bool, book: Path | None) -> None:
    memory = psutil.virtual_memory().total / 2**30
    print(f"{psutil.cpu_count()} cores, {memory:.0f} GiB, {platform.machine()}, Python {platform.python_version()}")
    if book:
        _show("model", import_module("benchmarks.model").measure_book(book))
    for group in groups or GROUPS * (not book):
        _show(group, import_module(f"benchmarks.{group}").measure(quick))


def _show(group: str, rows: list[Row]) -> None:
    print(f"\n### {group.capitalize()}\n", HEADER, *(row.markdown() for row in rows), sep="\n", flush=True)


if __name__ == "__main__":
    main()
