"""Choose the features, refuse any that gives the outcome away, and fit their encoding."""

import logging

from lendfolio.files import read_json
from lendfolio.risk.guards import fit_encoder
from lendfolio.storage import store
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import training_book

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    book, in_listings = training_book(workspace), read_json(workspace.data / "listing_columns.json")
    encoder = fit_encoder(book, in_listings, workspace.params.model.exclude_features)
    store(encoder.state(), workspace.models / "encoder")
    log.info(f"Learning from {book.height:,} loans and {len(encoder.required)} columns.")
    for cause in dict.fromkeys(encoder.left_out.values()):
        log.info(f"Left out ({cause}): {', '.join(name for name, why in encoder.left_out.items() if why == cause)}.")
