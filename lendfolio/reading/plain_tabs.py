"""Proves by a few searches that an xlsx tab is a plain table of the size that it declares, without parsing it."""

import re
from string import ascii_uppercase, digits
from typing import IO, NamedTuple

BLOCK_BYTES = 2**20
DECLARED = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})([1-9]\d{0,6})"')
# A formula, a cell or a formula with a namespace prefix, and a comment or a DOCTYPE.
NOT_PLAIN = tuple(map(re.compile, (rb"<f[\s/>]", rb":[cf][\s/>]", rb"<!")))


class PlainTab(NamedTuple):
    last_row: int
    last_column: str
    filled: int


def plain_tab(file: IO[bytes]) -> PlainTab | None:
    """None if it has a formula, or a cell that does not state a place within the declared size."""
    block = file.read(BLOCK_BYTES)
    if not (declared := DECLARED.search(block)):
        return None
    column, row = declared[1].decode(), declared[2].decode()
    place = _up_to(column, ascii_uppercase) + _up_to(row, digits)
    outside = re.compile(rf'<c(?! r="{place}"(?: [st]="\w+")* ?/?>)[\s/>]'.encode())
    filled = 0
    while True:
        tags, opening, rest = block.rpartition(b"<")  # the last tag may go on in the next block
        if len(rest) > BLOCK_BYTES or not opening or any(sign.search(tags) for sign in (outside, *NOT_PLAIN)):
            return None
        filled += tags.count(b"</v>") + tags.count(b"</is>")
        if not (more := file.read(BLOCK_BYTES)):
            return PlainTab(int(row), column, filled) if rest.rstrip() == b"/worksheet>" else None
        block = opening + rest + more


def _up_to(last: str, alphabet: str) -> str:
    """A pattern for the numerals that are not above `last`: shorter, or lower at the first place that differs."""
    any_one = f"[{alphabet}]"
    shorter = [f"{any_one}{{1,{len(last) - 1}}}"] if len(last) > 1 else []
    lower = [
        f"{last[:at]}[{alphabet[: alphabet.index(symbol)]}]{any_one}{{{len(last) - at - 1}}}"
        for at, symbol in enumerate(last)
        if symbol != alphabet[0]
    ]
    return f"(?:{'|'.join([*shorter, *lower, last])})"
