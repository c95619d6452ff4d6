"""Matching the text in a condition with the categories that a column can hold."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

import polars as pl

from lendfolio.loans.selection.columns import FREE_TEXT
from lendfolio.loans.selection.known import CATEGORIES, STATE_NAMES
from lendfolio.loans.selection.values import ConditionError, Kind, Value, quoted

MOST_LISTED = 12


def category_key(category: str) -> str:
    """Without letter case and the marks between words. Signs stay, because `A+` is not `A-`."""
    return re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])", "", category.casefold())


class Categories:
    """All that a piece of text, such as `state` or `left(sub_grade, 1)`, can be: in the rows, or on another day."""

    def __init__(self, loans: pl.DataFrame, subject: Value, known: Mapping[str, Iterable[str]]) -> None:
        self.subject, names = subject, sorted(subject.columns)
        self.is_free_text = not FREE_TEXT.isdisjoint(names)
        rows = loans.select(names).cast({pl.Categorical: pl.String, pl.Enum: pl.String}).unique()
        other_days = [
            pl.DataFrame({name: [*_built_in(rows[name]), *known.get(name, ()), None]}, {name: pl.String})
            for name in names
            if rows.schema[name] == pl.String
        ]
        possible = pl.concat([rows, *other_days], how="diagonal").select(subject.of_kind(Kind.TEXT)).to_series()
        self.values = possible.drop_nulls().unique().sort()
        self._spellings: dict[str, list[str]] = {}
        for value in self.values:
            self._spellings.setdefault(category_key(value), []).append(value)

    def spellings(self, value: Value) -> list[str]:
        """Every way in which the column writes this constant."""
        written = value.written or ""
        if self.subject.columns == {"loan_id"}:  # two ids may differ only in case
            return [written]
        if found := self._spellings.get(category_key(written)):
            return found
        if written and value.is_checked and not self.is_free_text and self._spellings:
            raise ConditionError(
                f"No row or known category has {self.subject.label} {quoted(written)}. {self._remedy(written)} "
                f"If it is right, and only absent today, write unchecked({quoted(written)})."
            )
        return [written]

    def bound(self, value: Value, may_be_prefix: bool) -> str:
        """The constant as a limit in alphabetical order, such as the C of `sub_grade < 'C'`."""
        key = category_key(value.written or "")
        if not (may_be_prefix and any(category.startswith(key) for category in self._spellings)):
            self.spellings(value)
        return key

    def in_order(self) -> pl.Expr:
        """The subject, in the spelling of `bound`."""
        keys = {value: key for key, values in self._spellings.items() for value in values}
        return self.subject.of_kind(Kind.TEXT).replace_strict(keys, default=None, return_dtype=pl.String)

    def fitting(self, pattern: Value, regex: str) -> pl.Expr:
        can_fit = self.values.is_empty() or self.values.str.contains(regex).any()
        if not can_fit and pattern.is_checked and not self.is_free_text:
            raise ConditionError(
                f"No row or known category has a {self.subject.label} that fits {pattern.label}. In LIKE, % stands "
                f"for any text. {self._listing()} If it is right, write unchecked({pattern.label})."
            )
        return self.subject.of_kind(Kind.TEXT).str.contains(regex)

    def _remedy(self, written: str) -> str:
        names = {key: values[0] for key, values in self._spellings.items()}
        if self.subject.columns == {"state"}:
            # By name, since the nearest code to Maine is that of Massachusetts.
            names = {key: value for key, value in names.items() if value.upper() not in STATE_NAMES} | {
                category_key(name): names[code.lower()] for code, name in STATE_NAMES.items() if code.lower() in names
            }
        key = category_key(written)
        nearest = get_close_matches(key, names, 1, 0.7) or [name for name in names if len(key) > 3 and key in name]
        return f"Did you mean {quoted(names[nearest[0]])}?" if nearest else self._listing()

    def _listing(self) -> str:
        more = f" and {len(self.values) - MOST_LISTED:,} more" if len(self.values) > MOST_LISTED else ""
        return f"Choose from {', '.join(map(quoted, self.values[:MOST_LISTED]))}{more}."


def _built_in(column: pl.Series) -> list[str]:
    """None where most of the column's words are its own: among grades A1 to G5, `grade <> 'G'` rules out nothing."""
    built_in = CATEGORIES.get(column.name, [])
    present = set(map(category_key, column.drop_nulls().unique()))
    return built_in if 2 * len(present & set(map(category_key, built_in))) >= len(present) else []
