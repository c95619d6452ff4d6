"""What the monitor reports."""

from typing import Literal, TypedDict


class ColumnDrift(TypedDict):
    column: str
    label: str
    history: str  # the typical value, in words
    listings: str
    p_value: float
    distance: float
    psi: float  # the population stability index
    drifted: bool


class Drift(TypedDict):
    verdict: Literal["stable", "drifted", "too little data"]
    reason: str
    columns: list[ColumnDrift]


class CheckResult(TypedDict):
    check: str
    observed: float
    expected: float
    change: float  # as a share of what was expected
    change_error: float
    degraded: bool


class DefaultsAtAge(TypedDict):
    age: int
    observed: float
    expected: float
    error: float


class Performance(TypedDict):
    verdict: Literal["sound", "degraded", "too little data"]
    reason: str
    since: str
    loan_months: int
    checks: list[CheckResult]
    by_age: list[DefaultsAtAge]
    detectable: float | None  # the least change in defaults that would probably have been seen


class Findings(TypedDict):
    drift: Drift
    performance: Performance
