"""What was ordered and what is owned, and how it is doing."""

from lendfolio.account.holdings import Holdings, account
from lendfolio.account.ledger import Ledger
from lendfolio.account.owned import owned_from

__all__ = ["Holdings", "Ledger", "account", "owned_from"]
