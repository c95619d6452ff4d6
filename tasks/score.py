"""Score the listings with the champion."""

import logging

from lendfolio.files import read_parquet, write_csv, write_parquet
from lendfolio.reading import Reading
from lendfolio.valuation.bundle import Bundle
from lendfolio.valuation.scoring import score_reading, with_refused
from lendfolio.workspace import Workspace
from lendfolio.workspace.models import exported_bundle

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    reading, folder = Reading.load(workspace.data / "listings"), workspace.data / "scores"
    bids = read_parquet(workspace.data / "bids" / "open.parquet")
    scores = score_reading(Bundle.load(exported_bundle(workspace)), reading, bids)
    write_parquet(scores, folder / "scores.parquet")
    write_csv(with_refused(scores, reading), folder / "scores.csv")
    log.info(f"Scored {scores.height:,} listings, of which {(scores['flags'] != '').sum():,} are flagged.")
