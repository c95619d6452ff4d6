"""From scored listings to orders, and an account of what is owned."""

from lendfolio.portfolio.choice import best_return, choose, frontier
from lendfolio.portfolio.forecast import Forecast
from lendfolio.portfolio.orders import Portfolio
from lendfolio.portfolio.owned import Owned
from lendfolio.portfolio.prose import describe
from lendfolio.settings.portfolio import PortfolioSettings, Rate

__all__ = [
    "Forecast",
    "Owned",
    "Portfolio",
    "PortfolioSettings",
    "Rate",
    "best_return",
    "choose",
    "describe",
    "frontier",
]
