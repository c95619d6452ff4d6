"""The columns that a condition names, and the units of their numbers."""

import re
from decimal import Decimal
from difflib import get_close_matches

import polars as pl

from lendfolio.loans.features import FEATURES
from lendfolio.loans.schema import OFFER, OUTCOMES, TERMS
from lendfolio.loans.selection.values import ConditionError, Kind, Value, shortened

STANDARD = {name: pl.String if feature.unit == "category" else pl.Float64 for name, feature in FEATURES.items()} | {
    **TERMS,
    **OUTCOMES,
    **OFFER,
}
MONEY = {name for name, feature in FEATURES.items() if feature.unit == "money"} | set(
    "amount available balance paid recoveries collection_fees service_fees".split()
)
# For each share, the largest bare number that is taken as a fraction. Above it, its writer thought in percent.
LARGEST_SHARE = (
    {name: 1.0 for name, feature in FEATURES.items() if feature.unit == "share"}
    | {"default_chance": 1.0}
    | dict.fromkeys(("interest_rate", "pd", "irr", "expected_return", "risk"), 0.999999)
    | dict.fromkeys(("debt_to_income", "revolving_utilisation", "card_utilisation"), 2.0)
)
NOTES = ("flags", "flag_codes", "reasons")
FREE_TEXT = {"loan_id", "source_file", *NOTES}


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def find(loans: pl.DataFrame, name: str) -> str | None:
    if name in loans.columns:
        return name
    return next((column for column in loans.columns if column_key(column) == column_key(name)), None)


def column(loans: pl.DataFrame, written: str) -> Value:
    if (name := find(loans, written)) is None:
        raise _no_such_column(loans, written)
    values, dtype = pl.col(name), loans.schema[name]
    if dtype.is_numeric():
        numbers = without_nan(values.cast(pl.Float64))
        # A rate read as 13.56 / 100 must equal 0.1356.
        return Value(numbers.round(12) if name in LARGEST_SHARE else numbers, Kind.NUMBER, name, unit_of=name)
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        words = values.cast(pl.String)
        return Value(words.fill_null("") if name in NOTES else words, Kind.TEXT, name)
    if dtype in (pl.Date, pl.Datetime):
        return Value(values.cast(pl.Date), Kind.DATE, name)
    if dtype in (pl.Boolean, pl.Null):
        return Value(values, Kind.TRUTH if dtype == pl.Boolean else Kind.NULL, name)
    raise ConditionError(f"{name} holds no numbers, text or dates. Leave it out of the condition.")


def without_nan(numbers: pl.Expr) -> pl.Expr:
    """polars takes NaN for the largest number, which would meet every lower limit."""
    return numbers.replace(float("nan"), None)


def number_for(loans: pl.DataFrame, subject: Value, written: str) -> float:
    """The number that is meant beside `subject`, unless it looks written in another unit."""
    name, is_percent = subject.unit_of, written.endswith("%")
    bare = Decimal(written.removesuffix("%"))
    if name in LARGEST_SHARE:
        if not is_percent and abs(bare) > LARGEST_SHARE[name]:
            raise ConditionError(
                f"{subject.label} is a fraction, so {written} would mean {bare * 100:,f}%. "
                f"Write {bare:f}% or {bare / 100:f}, or {bare * 100:f}% if you do mean that."
            )
    elif name and is_percent and (name in STANDARD or (loans[name].abs() > 2).any()):
        raise ConditionError(f"{subject.label} is not a fraction. Write a plain number in place of {written}.")
    elif name in MONEY and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", written):
        raise ConditionError(f"{written} can be read in two ways. Write {bare * 1000:.0f}, or {written}0.")
    elif subject.label == "term_months" and bare in (2, 3, 4, 5) and not (loans["term_months"] <= 12).any():
        raise ConditionError(f"term_months counts months, and no term is as short as {written}. Write {bare * 12}.")
    return as_number(written)


def as_number(written: str) -> float:
    return float(Decimal(written[:-1]) / 100) if written.endswith("%") else float(written)


def _no_such_column(loans: pl.DataFrame, written: str) -> ConditionError:
    name = written.lower()
    if name in STANDARD:
        return ConditionError(f"These loans have no column {name}. Add it to their file, or leave it out.")
    candidates = [*loans.columns, *STANDARD]
    nearest = get_close_matches(name, candidates, 1, 0.7) or [
        candidate for candidate in candidates if name in candidate.split("_")
    ]
    if nearest:
        return ConditionError(f"There is no column {shortened(written)}. Did you mean {nearest[0]}?")
    return ConditionError(
        f"There is no column {shortened(written)}. Put text and dates in single quotes, or name one of "
        f"{', '.join(loans.columns)}."
    )
