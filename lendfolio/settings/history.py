"""The `history` section. It is defined beside the timeline of loans, which it governs."""

from lendfolio.loans.history import HistorySettings

__all__ = ["HistorySettings"]
