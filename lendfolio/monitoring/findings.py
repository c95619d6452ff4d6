"""What the monitor reports."""

from typing import Literal, NotRequired, TypedDict


class ColumnDrift(TypedDict):
    column: str
    label: str
    history: str  # the typical value, in words
    listings: str
    p_value: float
    distance: float
    psi: float  # the population stability index
    drifted: bool
    lost: bool  # it has turned mostly blank


class Drift(TypedDict):
    verdict: Literal["stable", "drifted", "too little data"]
    reason: str
    columns: list[ColumnDrift]


class PastDrift(TypedDict):
    """One line of the drift that has been seen over time."""

    date: str  # of the listings
    version: int | None  # of the champion
    verdict: str
    drifted: list[str]
    psi: dict[str, float]  # by column
    snapshot: str  # the name of Evidently's file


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
    predecessor: NotRequired["Predecessor"]  # in a workspace, until the champion has months of its own to be judged on


class Predecessor(TypedDict):
    """The champion that a new one replaced, judged on the months that the new one has learnt from."""

    version: int
    performance: Performance


class Findings(TypedDict):
    drift: Drift
    performance: Performance
