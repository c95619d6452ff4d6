"""Comparisons, in which a constant gets its meaning from what it is compared with."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from lendfolio.loans.selection.categories import Categories
from lendfolio.loans.selection.columns import number_for
from lendfolio.loans.selection.dates import period
from lendfolio.loans.selection.values import EXAMPLES, ConditionError, Kind, Value, shortened

Order = Callable[[Any, Any], pl.Expr]
MIRRORED: dict[Order, Order] = {
    operator.lt: operator.gt,
    operator.le: operator.ge,
    operator.gt: operator.lt,
    operator.ge: operator.le,
}
NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?%?")


@dataclass(frozen=True)
class Comparer:
    loans: pl.DataFrame
    known: Mapping[str, Iterable[str]]

    def equal(self, left: Value, right: Value) -> pl.Expr:
        return self.among(right, [left]) if _is_turned(left, right) else self.among(left, [right])

    def among(self, subject: Value, choices: Sequence[Value]) -> pl.Expr:
        for choice in choices:
            _check_comparable(subject, choice)
        if subject.kind is Kind.NULL:
            return subject.of_kind(Kind.TRUTH)
        tests = [subject.expr == choice.of_kind(subject.kind) for choice in choices if choice.written is None]
        if constants := [choice for choice in choices if choice.written is not None]:
            tests.append(self._among_constants(subject, constants))
        return pl.any_horizontal(tests)

    def ordered(self, left: Value, order: Order, right: Value) -> pl.Expr:
        if _is_turned(left, right):
            left, order, right = right, MIRRORED[order], left
        _check_comparable(left, right)
        if left.kind is Kind.NULL:
            return left.of_kind(Kind.TRUTH)
        if right.written is None or left.kind is Kind.TRUTH:
            return order(left.expr, right.of_kind(left.kind))
        cuts_before = order in (operator.lt, operator.ge)
        if left.kind is Kind.NUMBER:
            return order(left.expr, self._number(left, right))
        if left.kind is Kind.DATE:
            first, last = period(right.written)
            return order(left.expr, first if cuts_before else last)
        if right.kind is Kind.NUMBER:
            raise ConditionError(
                f"{left.label} is text, in which 10 comes before 9. Compare it with text in single quotes, or if it "
                f"holds only numbers, write CAST({left.label} AS FLOAT)."
            )
        categories = Categories(self.loans, left, self.known)
        return order(categories.in_order(), pl.lit(categories.bound(right, may_be_prefix=cuts_before)))

    def between(self, subject: Value, low: Value, high: Value) -> pl.Expr:
        meets = self.ordered(subject, operator.ge, low) & self.ordered(subject, operator.le, high)
        if low.written and high.written and self._is_descending(subject, low, high):
            raise ConditionError(f"BETWEEN takes the lower limit first. Write BETWEEN {high.label} AND {low.label}.")
        return meets

    def fitting(self, subject: Value, pattern: Value, regex: str) -> pl.Expr:
        _check_comparable(subject, pattern)
        if subject.kind not in (Kind.TEXT, Kind.NULL):
            raise ConditionError(f"{subject.label} is {subject.kind}, which fits no pattern. Compare it by =, < or >.")
        return Categories(self.loans, subject, self.known).fitting(pattern, regex)

    def _among_constants(self, subject: Value, constants: list[Value]) -> pl.Expr:
        if subject.kind is Kind.NUMBER:
            numbers = [self._number(subject, constant) for constant in constants]
            if subject.label == "term_months":
                self._check_terms([term for term, each in zip(numbers, constants, strict=True) if each.is_checked])
            return subject.expr.is_in(numbers)
        if subject.kind is Kind.DATE:
            return pl.any_horizontal(subject.expr.is_between(*period(each.written or "")) for each in constants)
        if subject.kind is Kind.TRUTH:
            return pl.any_horizontal(subject.expr == _truth(constant) for constant in constants)
        categories = Categories(self.loans, subject, self.known)
        return subject.expr.is_in([word for constant in constants for word in categories.spellings(constant)])

    def _check_terms(self, terms: list[float]) -> None:
        """A term is as good as a category. Whole half years are known, like the states."""
        present = self.loans["term_months"].drop_nulls().unique().sort().to_list()
        if unknown := [term for term in terms if present and term % 6 and term not in present]:
            raise ConditionError(
                f"No row has term_months {unknown[0]:g}. Choose from {shortened(', '.join(map(str, present)))}. "
                f"If it is right, and only absent today, write unchecked({unknown[0]:g})."
            )

    def _number(self, subject: Value, constant: Value) -> float:
        if not NUMBER.fullmatch(written := (constant.written or "").strip()):
            raise ConditionError(
                f"{subject.label} is a number, and {constant.label} is not. Write one like 1234.5, without quotes."
            )
        return number_for(self.loans, subject, written)

    def _is_descending(self, subject: Value, low: Value, high: Value) -> bool:
        if subject.kind is Kind.NUMBER:
            return self._number(subject, low) > self._number(subject, high)
        first, second = str(low.written).casefold(), str(high.written).casefold()
        return period(first).first > period(second).last if subject.kind is Kind.DATE else first > second


def _is_turned(left: Value, right: Value) -> bool:
    return left.written is not None and right.written is None


def _truth(constant: Value) -> pl.Expr:
    if (constant.written or "").lower() in ("true", "false"):
        constant = replace(constant, expr=pl.lit(str(constant.written).lower() == "true"), kind=Kind.TRUTH)
    return constant.of_kind(Kind.TRUTH)


def _check_comparable(subject: Value, other: Value) -> None:
    for value, opposite in ((subject, other), (other, subject)):
        if value.kind is Kind.NULL and not value.columns:
            raise ConditionError(
                f"Nothing compares with NULL. Remove it, and test by {opposite.label} IS NULL or IS NOT NULL."
            )
    if other.is_computed and subject.kind in (Kind.DATE, Kind.TEXT):
        raise ConditionError(f"{other.label} would be arithmetic. Write {EXAMPLES[subject.kind]}.")
    if subject.kind is Kind.TEXT and not subject.columns:
        raise ConditionError(f"{subject.label} is text, not a column. Write a column's name without quotes.")
    if other.written is None and Kind.NULL not in (subject.kind, other.kind) and subject.kind is not other.kind:
        raise ConditionError(
            f"{subject.label} is {subject.kind}, and {other.label} is {other.kind}. "
            f"Compare it with {EXAMPLES[subject.kind]}."
        )
