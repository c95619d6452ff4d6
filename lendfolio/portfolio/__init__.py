"""From scored listings to orders, and what they may earn."""

from importlib import import_module
from typing import Any

from lendfolio.portfolio.choice import best_return, choose, frontier
from lendfolio.portfolio.orders import Portfolio
from lendfolio.portfolio.outlook import outlook
from lendfolio.portfolio.owned import Owned
from lendfolio.portfolio.results import Outlook, PortfolioSummary
from lendfolio.settings.portfolio import PortfolioSettings

__all__ = [
    "Outlook",
    "Owned",
    "Portfolio",
    "PortfolioSettings",
    "PortfolioSummary",
    "best_return",
    "choose",
    "frontier",
    "outlook",
]


def __getattr__(name: str) -> Any:
    """Users find `describe` here, beside `choose`. It is one of the reports, on which nothing in here depends."""
    if name != "describe":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("lendfolio.reports").describe
