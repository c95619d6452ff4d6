"""Finds the totals in a small table, where an id and a figure are all that a row needs to pass for a loan."""

import re

import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading.sheet import TOTAL_WORDS, quoted

ONLY_THE_WORD = rf"(?i)^\W*({TOTAL_WORDS})\W*$"
AMONG_OTHER_WORDS = rf"(?i)(^|\s)({TOTAL_WORDS})([\s:(]|$)"


def totals_among(file: str, rows: pl.Series, ids: pl.Series, figures: pl.DataFrame) -> pl.Series:
    """A mask. A sum alone proves nothing, since stakes of 25, 25 and 50 are common: the id must be odd as well."""
    ids = ids.cast(pl.String).fill_null("").str.strip_chars()
    is_total = ids.str.contains(ONLY_THE_WORD)

    def in_doubt(at: int, why: str, if_a_loan: str) -> InputError:
        return InputError(
            f"{file}, line {rows[at]}: {quoted(ids[at])} may be a total or a loan, as {why}. "
            f"If it is a total, remove that line. If it is a loan, {if_a_loan}."
        )

    labelled = ids.str.contains(AMONG_OTHER_WORDS) & ~is_total
    if labelled.sum() * 2 <= len(ids):  # otherwise that is how these ids are
        loans, start = ~(labelled | is_total), 0
        for at in (~loans).arg_true():
            if labelled[at] and not (
                _sums(figures, at, figures[start:at]) or _sums(figures, at, figures.filter(loans))
            ):
                raise in_doubt(at, "it is labelled like a total but is not the sum", "write its id without spaces")
            start = at + 1
        is_total = ~loans

    kept = (~is_total).arg_true()
    for at, others in ((kept[-1], kept[:-1]), (kept[0], kept[1:])) if len(kept) > 1 else ():
        if not _sums(figures, at, figures[others]):
            continue
        stands_out = _stands_out(ids[at], ids[others])
        if stands_out and len(others) > 1:
            return is_total.scatter(at, True)
        is_word = not re.search(r"\d", ids[at]) and len(ids[at]) > max(map(len, ids[others]))
        if len(others) > 1 and is_word:
            raise in_doubt(at, "its figure is the sum of the others", "move it between two others")
        if stands_out:
            raise in_doubt(at, "it has the other line's figure", "split it into two lines with different figures")
    return is_total


def _sums(figures: pl.DataFrame, at: int, others: pl.DataFrame) -> bool:
    """In any one column, to the cent."""
    return any(
        figure and figure >= 1 and abs(figure - others[name].sum()) < 0.011
        for name, figure in figures.row(at, named=True).items()
    )


def _stands_out(label: str, ids: pl.Series) -> bool:
    """Empty, a word among ids that all have digits, or several words among ids that have no spaces."""
    return (
        (not label and (ids != "").all())
        or (not re.search(r"\d", label) and ids.str.contains(r"\d").all())
        or (" " in label and not ids.str.contains(" ").any())
    )
