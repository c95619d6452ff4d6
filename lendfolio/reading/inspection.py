"""Reading files of any kind, to see what they hold."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading.bids import bid_layout, read_bids
from lendfolio.reading.draft import Draft, draft_mapping
from lendfolio.reading.loans import read_loans
from lendfolio.reading.recognition import UnknownLayoutError, recognise, sheets_of
from lendfolio.reading.result import check_quarantine
from lendfolio.reading.summary import Summary
from lendfolio.settings.data import DataSettings


class Inspection(NamedTuple):
    table: pl.DataFrame  # the loans, listings or bids
    quarantine: pl.DataFrame
    summary: Summary


def draft_for(paths: Sequence[Path], settings: DataSettings) -> Draft:
    """For the first file that no built-in layout fits, or else for the first file. Of its tables, for the widest."""

    def is_known(path: Path) -> bool:
        try:
            return bool(recognise(path, None, settings))
        except InputError:
            return False

    sheet = max(sheets_of(min(paths, key=is_known), None, settings.encoding), key=lambda sheet: len(sheet.names))
    if bid_layout(sheet):
        raise InputError(f"{sheet.name} holds bids, which are read without a mapping. Leave out --draft.")
    return draft_mapping(sheet, settings)


def inspect_files(paths: Sequence[Path], mapping: Path | None, settings: DataSettings) -> Inspection | Draft:
    """A draft mapping if the layout is unknown. What would stop a run is only noted, so that all of it can be seen."""
    try:
        reading = read_loans(paths, mapping, settings)
    except UnknownLayoutError as error:
        if bid_layout(error.sheet):
            bids = read_bids(paths, settings.model_copy(update={"max_quarantined_share": 1}))
            return Inspection(bids.bids, bids.quarantine, bids.summary)
        if mapping:
            raise
        return draft_mapping(error.sheet, settings)
    try:
        check_quarantine(reading.quarantine, reading.summary["files"], settings)
    except InputError as error:
        reading.summary["notes"].append(f"A run would stop. {error}")
    return Inspection(reading.loans.drop("source_file", "source_row"), reading.quarantine, reading.summary)
