"""What must be true of every row, as one table that both polars and Great Expectations apply."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from lendfolio.loans.timeline import LISTED, REPAID, month


class Rule(NamedTuple):
    """`value` must lie between the bounds wherever it is known. Without bounds, it must be known."""

    reason: str
    value: pl.Expr
    low: float | None = None
    high: float | None = None

    @property
    def is_bounded(self) -> bool:
        return self.low is not None or self.high is not None


def _of_issued(value: pl.Expr) -> pl.Expr:
    return pl.when(LISTED).then(0).otherwise(value)


def _per_dollar(value: pl.Expr) -> pl.Expr:
    return pl.when(pl.col("amount") > 0).then(value / pl.col("amount"))


_INTEREST_CEILING = 1 + pl.col("interest_rate") * pl.col("term_months") / 12

RULES = (
    Rule("the id is missing", pl.col("loan_id").str.len_bytes()),
    Rule("the status is missing", pl.col("status").str.len_bytes()),
    Rule("the issue date is missing", _of_issued(month("issue_date"))),
    Rule("the amount is missing", pl.col("amount")),
    Rule("the term is missing", pl.col("term_months")),
    Rule("the interest rate is missing", pl.col("interest_rate")),
    Rule("the total paid is missing", _of_issued(pl.col("paid"))),
    Rule("the amount is not between 1 and a million million", pl.col("amount"), 1, 1e12),
    Rule("the term is not between 1 and 480 months", pl.col("term_months"), 1, 480),
    Rule("the interest rate is not between 0% and 300%", pl.col("interest_rate"), 0, 3),
    Rule("the issue date is before 1980", pl.col("issue_date").dt.year(), 1980),
    Rule("the loan was issued after the snapshot", month("snapshot_date") - month("issue_date"), 0),
    Rule("the last payment is before the issue date", month("last_payment_date") - month("issue_date"), 0),
    Rule("the last payment is after the snapshot", month("snapshot_date") - month("last_payment_date"), 0),
    # Refunds leave small negative totals in real books.
    Rule(
        "the total paid is negative, or over twice what could be owed",
        _per_dollar(pl.col("paid")) / _INTEREST_CEILING,
        -0.01,
        2,
    ),
    Rule(
        "the loan is called repaid but paid under 90% of its amount",
        pl.when(REPAID).then(_per_dollar(pl.col("paid"))),
        0.9,
    ),
    Rule("the recoveries are negative, or over three times the amount", _per_dollar(pl.col("recoveries")), -0.01, 3),
    Rule("the collection fees are negative, or above the amount", _per_dollar(pl.col("collection_fees")), -0.01, 1),
    Rule("the service fees are negative, or above the amount", _per_dollar(pl.col("service_fees")), -0.01, 1),
    Rule("the balance is negative, or over twice the amount", _per_dollar(pl.col("balance")), -0.01, 2),
    Rule("what is available is negative, or above the amount", _per_dollar(pl.col("available")), 0, 1),
    Rule("the days late are negative", pl.col("days_late"), 0),
    Rule("the income is negative", pl.col("annual_income"), 0),
    Rule("the credit score is negative", pl.col("credit_score"), 0),
    Rule("the first credit line is after the loan", pl.col("credit_history_months"), -1),
)

# Finds the positions of the loans that break each rule.
Checker = Callable[[pl.DataFrame, list[Rule]], list[pl.Series]]


def in_polars(loans: pl.DataFrame, rules: list[Rule]) -> list[pl.Series]:
    def broken(rule: Rule) -> pl.Expr:
        if not rule.is_bounded:
            return rule.value.is_null()
        return (rule.value < rule.low) if rule.high is None else ~rule.value.is_between(rule.low, rule.high)

    masks = loans.lazy().select(broken(rule).alias(rule.reason) for rule in rules).collect(engine="streaming")
    return [mask.arg_true() for mask in masks]


def faults_in(loans: pl.DataFrame, checker: Checker = in_polars) -> pl.DataFrame:
    """`at, reason`: the position of each loan that breaks a rule, and every rule that it breaks."""
    rules = [rule for rule in RULES if set(rule.value.meta.root_names()) <= set(loans.columns)]
    faults = pl.concat(
        pl.DataFrame({"at": rows.cast(pl.UInt32)}).with_columns(reason=pl.lit(rule.reason))
        for rule, rows in zip(rules, checker(loans, rules), strict=True)
    )
    return faults.group_by("at", maintain_order=True).agg(pl.col("reason").str.join("; "))
