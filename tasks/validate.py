"""Check the loans with Great Expectations, quarantine the bad rows and merge the tapes."""

from dataclasses import replace
from typing import Final

from lendfolio.errors import InputError
from lendfolio.files import write_json
from lendfolio.reading import Reading, validate
from lendfolio.simulator import simulated_rows
from lendfolio.workspace import Workspace
from lendfolio.workspace.checking import recorded_checks
from lendfolio.workspace.raw import log_accounts

COUNTS: Final = ("rows_read", "loans_kept", "rows_quarantined", "lines_skipped")


def run(workspace: Workspace) -> None:
    with recorded_checks(workspace, "loans") as checks:
        reading = validate(Reading.load(workspace.data / "ingested"), workspace.params.data, checks)
    simulated = set(reading.loans["source_file"].filter(simulated_rows(reading.loans)).unique())
    if 0 < len(simulated) < reading.loans["source_file"].n_unique():
        raise InputError(f"{min(simulated)} is simulated, and must not mix with real loans. Remove it from data/raw.")
    # Without its file's name, a book that is only renamed retrains nothing.
    replace(reading, loans=reading.loans.drop("source_file", "source_row")).save(workspace.loans.parent)
    write_json({name: reading.summary[name] for name in COUNTS}, workspace.metrics / "data.json")
    log_accounts(reading.summary, "loans")
