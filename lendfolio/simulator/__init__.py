"""A seeded marketplace: loans that default, prepay and run late, today's listings, and investors' bids."""

from lendfolio.simulator.files import as_files, as_lending_club, write_marketplace
from lendfolio.simulator.marketplace import Marketplace, Shock, is_simulated, simulated_rows

__all__ = ["Marketplace", "Shock", "as_files", "as_lending_club", "is_simulated", "simulated_rows", "write_marketplace"]
