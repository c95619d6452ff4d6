"""Tables as text."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, Literal

FIGURE = re.compile(r"[-+<>$]*\d[\d,.]*%?( ±[\d,.]+%?)?|n/a|–|")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], style: Literal["simple", "github"] = "simple") -> str:
    """For a terminal or, in GitHub's style, as Markdown. Cells are shown whole, and figures stand to the right."""
    from tabulate import tabulate

    cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
    if not cells:
        return ""
    columns = list(zip(*cells, strict=True))
    if style == "simple":
        header = [_wrapped(title, max(map(len, column))) for title, column in zip(header, columns, strict=True)]
    sides = ["right" if all(map(FIGURE.fullmatch, column)) else "left" for column in columns]
    return tabulate(cells, header, style, colalign=sides, disable_numparse=True)


def _wrapped(title: str, width: int) -> str:
    """A long title must not widen a column of short cells."""
    return textwrap.fill(title, max(width, 12), break_long_words=False)
