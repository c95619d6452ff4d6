"""What a loan is: its columns, its schedule, what was known of it on a date, and the cash that it brings."""

from lendfolio.loans.cashflows import Economics
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.timeline import observe, restrict

__all__ = ["Economics", "Lifetimes", "observe", "restrict"]
