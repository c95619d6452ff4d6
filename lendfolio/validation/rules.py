"""What must be true of every row. Each rule is both an expectation and a polars expression."""

from datetime import date, datetime, time
from typing import Any, NamedTuple

import polars as pl

from lendfolio.loans.schema import OUTCOMES
from lendfolio.loans.timeline import LISTED, month


class Rule(NamedTuple):
    reason: str
    broken: pl.Expr
    type: str  # of the expectation
    kwargs: dict[str, Any]

    @property
    def columns(self) -> set[str]:
        return set(self.broken.meta.root_names())


def _given(reason: str, column: str) -> Rule:
    return Rule(reason, pl.col(column).is_null(), "expect_column_values_to_not_be_null", {"column": column})


def _given_once_issued(reason: str, column: str) -> Rule:
    rule = _given(reason, column)
    issued = {"type": "comparison", "column": {"name": "status"}, "operator": "!=", "parameter": "listed"}
    return Rule(reason, rule.broken & ~LISTED, rule.type, rule.kwargs | {"row_condition": issued})


def _between(reason: str, column: str, low: float, high: float | None = None) -> Rule:
    bounds = {"min_value": float(low)} | ({} if high is None else {"max_value": float(high)})
    broken = pl.col(column) < low if high is None else ~pl.col(column).is_between(low, high)
    return Rule(reason, broken, "expect_column_values_to_be_between", {"column": column, **bounds})


def _since(reason: str, column: str, day: date) -> Rule:
    kwargs = {"column": column, "min_value": datetime.combine(day, time()).isoformat()}
    return Rule(reason, pl.col(column) < day, "expect_column_values_to_be_between", kwargs)


def _never(reason: str, column: str, condition: str, broken: pl.Expr | None = None) -> Rule:
    """No expectation does sums on several columns, so this one wants no value in the rows that a condition picks.

    Without `broken`, the condition must read the same as a pandas query and as SQL.
    """
    kwargs = {"column": column, "row_condition": {"type": "pass_through", "pass_through_filter": condition}}
    return Rule(reason, pl.sql_expr(condition) if broken is None else broken, "expect_column_values_to_be_null", kwargs)


def _not_after(reason: str, column: str, other: str) -> Rule:
    """By the month, as many books date their events."""
    condition = " > ".join(f"12 * {name}.dt.year + {name}.dt.month" for name in (column, other))
    return _never(reason, column, condition, month(column) > month(other))


def _within(reason: str, column: str, low: float, high: float, of: str = "amount") -> Rule:
    return _never(reason, column, f"amount > 0 and ({column} < {low} * {of} or {column} > {high} * {of})")


_MOST_OWED = "amount * (1 + interest_rate * term_months / 12)"
_REFUND = -0.01  # refunds leave small negative totals in real books

RULES = (
    _given("the id is missing", "loan_id"),
    _given("the status is missing", "status"),
    _given_once_issued("the issue date is missing", "issue_date"),
    _given("the amount is missing", "amount"),
    _given("the term is missing", "term_months"),
    _given("the interest rate is missing", "interest_rate"),
    _given_once_issued("the total paid is missing", "paid"),
    _between("the amount is not between 1 and a million million", "amount", 1, 1e12),
    _between("the term is not between 1 and 480 months", "term_months", 1, 480),
    _between("the interest rate is not between 0% and 300%", "interest_rate", 0, 3),
    _since("the issue date is before 1980", "issue_date", date(1980, 1, 1)),
    _not_after("the loan was issued after the snapshot", "issue_date", "snapshot_date"),
    _not_after("the last payment is before the issue date", "issue_date", "last_payment_date"),
    _not_after("the last payment is after the snapshot", "last_payment_date", "snapshot_date"),
    _within("the total paid is negative, or over twice what could be owed", "paid", _REFUND, 2, _MOST_OWED),
    _never(
        "the loan is called repaid but paid under 90% of its amount",
        "paid",
        "status == 'repaid' and amount > 0 and paid < 0.9 * amount",
    ),
    _within("the recoveries are negative, or over three times the amount", "recoveries", _REFUND, 3),
    _within("the collection fees are negative, or above the amount", "collection_fees", _REFUND, 1),
    _within("the service fees are negative, or above the amount", "service_fees", _REFUND, 1),
    _within("the balance is negative, or over twice the amount", "balance", _REFUND, 2),
    _within("what is available is negative, or above the amount", "available", 0, 1),
    _between("the days late are negative", "days_late", 0),
    _between("the income is negative", "annual_income", 0),
    _between("the credit score is negative", "credit_score", 0),
    _between("the first credit line is after the loan", "credit_history_months", -1),
)
LISTING_RULES = tuple(rule for rule in RULES if not rule.columns & set(OUTCOMES))
BID_RULES = (
    _given("the loan's id is missing or damaged", "loan_id"),
    _given("the investor's id is missing or damaged", "investor_id"),
    _given("the amount is missing or not a number", "amount"),
    _between("the amount is negative", "amount", 0),
)
