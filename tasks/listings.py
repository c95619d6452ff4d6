"""Read and check today's listings, and note which features they have."""

import logging

from lendfolio.files import write_json
from lendfolio.loans.schema import OFFER, TERMS
from lendfolio.reading import Reading, read_book
from lendfolio.reading.result import QUARANTINE
from lendfolio.reading.summary import summed
from lendfolio.risk.inputs import offered
from lendfolio.workspace import Workspace
from lendfolio.workspace.checking import recorded_checks
from lendfolio.workspace.raw import log_accounts, steady_inputs

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    with steady_inputs(workspace, "listings") as paths, recorded_checks(workspace, "listings") as checks:
        if paths:
            reading = read_book(paths, workspace.mapping, workspace.listing_settings, checks)
            log_accounts(reading.summary, "listings")
        else:
            reading = Reading(TERMS.to_frame().hstack(OFFER.to_frame()), QUARANTINE.to_frame(), summed([]))
            log.info("There are no files in data/raw/listings.")
    reading.save(workspace.data / "listings")
    write_json(offered(reading.loans) if reading.loans.height else None, workspace.data / "listing_columns.json")
