"""Reading the files that lenders have into the standard columns."""

from lendfolio.reading.bids import BidReading, bid_layout, read_bids
from lendfolio.reading.draft import Draft, draft_mapping
from lendfolio.reading.loans import ingest, read_book, read_loans, stream_loans, validate
from lendfolio.reading.recognition import UnknownLayoutError
from lendfolio.reading.result import Reading, check_quarantine
from lendfolio.reading.tables import read_table
from lendfolio.settings.data import DataSettings

__all__ = [
    "BidReading",
    "DataSettings",
    "Draft",
    "Reading",
    "UnknownLayoutError",
    "bid_layout",
    "check_quarantine",
    "draft_mapping",
    "ingest",
    "read_bids",
    "read_book",
    "read_loans",
    "read_table",
    "stream_loans",
    "validate",
]
