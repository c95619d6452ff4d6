"""Choose the features, refuse any that gives the outcome away, and fit their encoding."""

import logging

from lendfolio.files import read_json
from lendfolio.risk.guards import fit_encoder
from lendfolio.storage import store
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import training_sample

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    (book, correction), settings = training_sample(workspace), workspace.params.model
    in_listings = read_json(workspace.data / "listing_columns.json")
    encoder = fit_encoder(book, in_listings, settings.exclude_features, settings.confirmed_features)
    if correction:
        log.info(correction)
    store(encoder.state(), workspace.models / "encoder")
    log.info(f"Learning from {book.height:,} loans and {len(encoder.required)} columns.")
    for cause in dict.fromkeys(encoder.left_out.values()):
        log.info(f"Left out ({cause}): {', '.join(name for name, why in encoder.left_out.items() if why == cause)}.")
