"""What must be true of every row: our rules and the user's own expectations, saved as Great Expectations suites."""

from lendfolio.validation.checks import Checks
from lendfolio.validation.results import CheckResult, failure, own_failures
from lendfolio.validation.rules import BID_RULES, RULES
from lendfolio.validation.suites import Suite, provide_suites, read_suite

__all__ = [
    "BID_RULES",
    "RULES",
    "CheckResult",
    "Checks",
    "Suite",
    "failure",
    "own_failures",
    "provide_suites",
    "read_suite",
]
