"""Reading the files that lenders have into the standard columns."""

from lendfolio.reading.bids import BidReading, read_bids
from lendfolio.reading.draft import Draft
from lendfolio.reading.inspection import Inspection, draft_for, inspect_files
from lendfolio.reading.loans import ingest, read_book, read_loans, stream_loans, validate
from lendfolio.reading.result import Reading, RefusedError, check_quarantine
from lendfolio.reading.summary import Summary
from lendfolio.reading.tables import read_table
from lendfolio.settings.data import DataSettings

__all__ = [
    "BidReading",
    "DataSettings",
    "Draft",
    "Inspection",
    "Reading",
    "RefusedError",
    "Summary",
    "check_quarantine",
    "draft_for",
    "ingest",
    "inspect_files",
    "read_bids",
    "read_book",
    "read_loans",
    "read_table",
    "stream_loans",
    "validate",
]
