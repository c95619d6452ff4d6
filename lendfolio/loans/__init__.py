"""What a loan is: its columns, its contract, what was known of it on a date, and the cash that it brings."""

from lendfolio.loans.contract import Contract
from lendfolio.loans.economics import Economics
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.positions import Positions, Prospects
from lendfolio.loans.timeline import observe, restrict

__all__ = ["Contract", "Economics", "Lifetimes", "Positions", "Prospects", "observe", "restrict"]
