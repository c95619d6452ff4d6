"""Reading the files that lenders have into the standard columns."""

from lendfolio.reading.loans import ingest, read_book, read_loans, stream_loans, validate
from lendfolio.reading.result import Reading, check_quarantine
from lendfolio.reading.tables import read_table
from lendfolio.settings.data import DataSettings

__all__ = [
    "DataSettings",
    "Reading",
    "check_quarantine",
    "ingest",
    "read_book",
    "read_loans",
    "read_table",
    "stream_loans",
    "validate",
]
