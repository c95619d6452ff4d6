"""The arithmetic and the functions that a condition may use."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from sqlglot import exp

from lendfolio.loans.selection import dates
from lendfolio.loans.selection.columns import without_nan
from lendfolio.loans.selection.values import ConditionError, Kind, Value, one_of

NUMBER, TEXT, DATE = Kind.NUMBER, Kind.TEXT, Kind.DATE


class Function(NamedTuple):
    takes: dict[str, Kind]  # by sqlglot's name for each argument
    gives: Kind
    build: Callable[..., pl.Expr]
    keeps_unit: bool = False


def _remainder(number: pl.Expr, divisor: pl.Expr) -> pl.Expr:
    """With the sign of the number, as in SQL."""
    return number.abs() % divisor.abs() * number.sign()


def _rounded(number: pl.Expr, decimals: pl.Expr | None = None) -> pl.Expr:
    if decimals is None:
        return number.round()
    return (number * 10**decimals).round() / 10**decimals


def _substring(words: pl.Expr, start: pl.Expr, length: pl.Expr | None = None) -> pl.Expr:
    offset = (start - (start > 0).cast(pl.Float64)).cast(pl.Int64)
    return words.str.slice(offset, None if length is None else length.cast(pl.UInt64))


ONE_NUMBER, ONE_TEXT, ONE_DATE = {"this": NUMBER}, {"this": TEXT}, {"this": DATE}
TWO_NUMBERS = {"this": NUMBER, "expression": NUMBER}
TEXT_AND_COUNT = {"this": TEXT, "expression": NUMBER}
FUNCTIONS: dict[type[exp.Expr], Function] = {
    exp.Add: Function(TWO_NUMBERS, NUMBER, operator.add, keeps_unit=True),
    exp.Sub: Function(TWO_NUMBERS, NUMBER, operator.sub, keeps_unit=True),
    exp.Mul: Function(TWO_NUMBERS, NUMBER, operator.mul),
    exp.Div: Function(TWO_NUMBERS, NUMBER, operator.truediv),
    exp.Mod: Function(TWO_NUMBERS, NUMBER, _remainder),
    exp.Pow: Function(TWO_NUMBERS, NUMBER, operator.pow),
    exp.Neg: Function(ONE_NUMBER, NUMBER, operator.neg, keeps_unit=True),
    exp.Abs: Function(ONE_NUMBER, NUMBER, pl.Expr.abs, keeps_unit=True),
    exp.Round: Function({"this": NUMBER, "decimals": NUMBER}, NUMBER, _rounded, keeps_unit=True),
    exp.Floor: Function(ONE_NUMBER, NUMBER, pl.Expr.floor, keeps_unit=True),
    exp.Ceil: Function(ONE_NUMBER, NUMBER, pl.Expr.ceil, keeps_unit=True),
    exp.Sign: Function(ONE_NUMBER, NUMBER, pl.Expr.sign),
    exp.Sqrt: Function(ONE_NUMBER, NUMBER, pl.Expr.sqrt),
    exp.Exp: Function(ONE_NUMBER, NUMBER, pl.Expr.exp),
    exp.Ln: Function(ONE_NUMBER, NUMBER, pl.Expr.log),
    exp.Lower: Function(ONE_TEXT, TEXT, lambda words: words.str.to_lowercase()),
    exp.Upper: Function(ONE_TEXT, TEXT, lambda words: words.str.to_uppercase()),
    exp.Trim: Function(ONE_TEXT, TEXT, lambda words: words.str.strip_chars()),
    exp.Length: Function(ONE_TEXT, NUMBER, lambda words: words.str.len_chars()),
    exp.Left: Function(TEXT_AND_COUNT, TEXT, lambda words, count: words.str.head(count.cast(pl.Int64))),
    exp.Right: Function(TEXT_AND_COUNT, TEXT, lambda words, count: words.str.tail(count.cast(pl.Int64))),
    exp.Substring: Function({"this": TEXT, "start": NUMBER, "length": NUMBER}, TEXT, _substring),
    exp.Replace: Function(
        {"this": TEXT, "expression": TEXT, "replacement": TEXT},
        TEXT,
        lambda words, old, new="": words.str.replace_all(old, new, literal=True),
    ),
    exp.Year: Function(ONE_DATE, NUMBER, lambda day: day.dt.year()),
    exp.Quarter: Function(ONE_DATE, NUMBER, lambda day: day.dt.quarter()),
    exp.Month: Function(ONE_DATE, NUMBER, lambda day: day.dt.month()),
    exp.Day: Function(ONE_DATE, NUMBER, lambda day: day.dt.day()),
}
DATE_PARTS = {"year": exp.Year, "quarter": exp.Quarter, "month": exp.Month, "day": exp.Day}
CHOICES: dict[type[exp.Expr], Callable[[list[pl.Expr]], pl.Expr]] = {
    exp.Coalesce: pl.coalesce,
    exp.Greatest: pl.max_horizontal,
    exp.Least: pl.min_horizontal,
}
INTERVAL_UNITS = {"day": "d", "week": "w", "month": "mo", "year": "y"}


def call(function: Function, arguments: dict[str, Value], label: str) -> Value:
    built = function.build(*(value.of_kind(function.takes[name]) for name, value in arguments.items()))
    if function.gives is NUMBER:
        built = without_nan(built.cast(pl.Float64))
    units = [value.unit_of for value in arguments.values() if value.columns]
    has_unit = function.keeps_unit and units and all(units)
    return Value(built, function.gives, label, unit_of=units[0] if has_unit else None)


def choice(kind: type[exp.Expr], choices: list[Value], label: str) -> Value:
    if any(value.kind is DATE for value in choices):
        choices = [as_date(value) for value in choices]
    return one_of(choices, CHOICES[kind]([value.expr for value in choices]), label)


def as_date(value: Value) -> Value:
    if value.written is not None:
        return Value(pl.lit(dates.day(value.written)), DATE, value.label)
    return Value(value.of_kind(DATE), DATE, value.label)


def shifted(day: Value, interval: exp.Interval, sign: int, label: str) -> Value:
    count, unit = interval.name, INTERVAL_UNITS.get(interval.text("unit").lower().removesuffix("s"))
    if not (count.isdecimal() and len(count) <= 4 and unit):
        raise ConditionError(f"{label} cannot be worked out. Write the length of time like INTERVAL '30 days'.")
    return Value(as_date(day).expr.dt.offset_by(f"{sign * int(count)}{unit}"), DATE, label)


def days_between(later: Value, earlier: Value, label: str) -> Value:
    return Value((as_date(later).expr - as_date(earlier).expr).dt.total_days().cast(pl.Float64), NUMBER, label)


def cast(value: Value, to: exp.DataType, label: str) -> Value:
    if to.is_type("date"):
        return as_date(value)
    if to.is_type(*exp.DataType.TEXT_TYPES) and value.kind is TEXT:
        return value
    if to.is_type(*exp.DataType.NUMERIC_TYPES) and not to.expressions and value.kind is not DATE:
        number = without_nan(value.expr.cast(pl.Float64))
        if to.is_type(*exp.DataType.INTEGER_TYPES):
            number = number.cast(pl.Int64).cast(pl.Float64)
        return replace(value, expr=number, kind=NUMBER, label=label, written=None)
    raise ConditionError(f"{label} is not supported. Compare {value.label} as it is.")
