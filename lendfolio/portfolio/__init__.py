"""From scored listings to orders, and an account of what is owned."""

from lendfolio.portfolio.account import account
from lendfolio.portfolio.choice import best_return, choose, frontier
from lendfolio.portfolio.forecast import Forecast
from lendfolio.portfolio.ledger import Ledger
from lendfolio.portfolio.orders import Portfolio
from lendfolio.portfolio.outlook import outlook
from lendfolio.portfolio.owned import Owned
from lendfolio.portfolio.prose import describe, describe_account, describe_outlook
from lendfolio.settings.portfolio import PortfolioSettings, Rate

__all__ = [
    "Forecast",
    "Ledger",
    "Owned",
    "Portfolio",
    "PortfolioSettings",
    "Rate",
    "account",
    "best_return",
    "choose",
    "describe",
    "describe_account",
    "describe_outlook",
    "frontier",
    "outlook",
]
