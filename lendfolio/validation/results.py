"""What came of one expectation."""

from collections.abc import Iterable
from typing import Literal, TypedDict

Effect = Literal["quarantine", "stop", "note"]


class CheckResult(TypedDict):
    description: str
    own: bool  # whether it is the user's
    columns: list[str]
    passed: bool
    effect: Effect  # of a failure
    rows: int | None  # that are unexpected; None where it judges the table as a whole
    found: str  # the observed value, or some unexpected ones


def failure(result: CheckResult) -> str:
    """In a sentence, for one of the user's expectations that failed."""
    rows, found = result["rows"], result["found"]
    where = "" if rows is None else f" in {rows:,} row{'s' * (rows != 1)}"
    return f"Your expectation “{result['description']}” fails{where}{f' (found: {found})' if found else ''}."


def own_failures(results: Iterable[CheckResult]) -> list[str]:
    return [failure(result) for result in results if result["own"] and not result["passed"]]
