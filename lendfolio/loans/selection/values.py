"""What the parts of a condition stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import polars as pl


class ConditionError(Exception):
    """The cause and the remedy, without the name of the setting."""


class Kind(StrEnum):
    NUMBER = "a number"
    TEXT = "text"
    DATE = "a date"
    TRUTH = "true or false"
    NULL = "empty"


EXAMPLES = {
    Kind.NUMBER: "a number, such as 36",
    Kind.TEXT: "text in single quotes",
    Kind.DATE: "a date, such as '2017-12-15'",
    Kind.TRUTH: "TRUE or FALSE, and join comparisons with AND or OR",
}


@dataclass(frozen=True)
class Value:
    expr: pl.Expr
    kind: Kind
    label: str  # for messages
    written: str | None = None  # of a constant, whose meaning depends on what it is compared with
    unit_of: str | None = None  # the column whose unit a number has
    is_computed: bool = False  # a constant that arithmetic gave
    is_checked: bool = True  # against the known categories

    @property
    def columns(self) -> set[str]:
        return set(self.expr.meta.root_names())

    def of_kind(self, kind: Kind) -> pl.Expr:
        if self.kind not in (kind, Kind.NULL):
            raise ConditionError(f"{self.label} is {self.kind}, not {kind}. In its place, write {EXAMPLES[kind]}.")
        dtypes = {Kind.NUMBER: pl.Float64, Kind.TEXT: pl.String, Kind.DATE: pl.Date, Kind.TRUTH: pl.Boolean}
        return self.expr.cast(dtypes[kind]) if self.kind is Kind.NULL else self.expr


def text(written: str) -> Value:
    return Value(pl.lit(written), Kind.TEXT, quoted(written), written)


def one_of(choices: Sequence[Value], combined: pl.Expr, label: str) -> Value:
    """What a function such as coalesce gives, whose choices must be of one kind."""
    kind = next((choice.kind for choice in choices if choice.kind is not Kind.NULL), Kind.NULL)
    if kind is not Kind.NULL:
        for choice in choices:
            choice.of_kind(kind)
    return Value(combined, kind, label, unit_of=next((choice.unit_of for choice in choices if choice.unit_of), None))


def shortened(words: str) -> str:
    return words if len(words) <= 60 else words[:57] + "..."


def quoted(words: str) -> str:
    """As a condition would have it."""
    return "'" + shortened(words).replace("'", "''") + "'"
