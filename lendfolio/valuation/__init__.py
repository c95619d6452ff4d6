"""Each loan's expected return and risk, by multi-kernel regression on past loans."""

from lendfolio.valuation.fusion import SOURCES, Valuer
from lendfolio.valuation.investors import InvestorRecords
from lendfolio.valuation.kernel import Kernel, choose_bandwidth

__all__ = ["SOURCES", "InvestorRecords", "Kernel", "Valuer", "choose_bandwidth"]
