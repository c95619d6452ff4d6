"""A seeded marketplace: loans that default, prepay and run late, today's listings, and investors' bids."""

from lendfolio.simulator.files import as_lending_club, write_marketplace
from lendfolio.simulator.marketplace import Marketplace, Shock, is_simulated

__all__ = ["Marketplace", "Shock", "as_lending_club", "is_simulated", "write_marketplace"]
