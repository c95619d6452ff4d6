"""Fit the Gaussian mixture of borrowers."""

import logging

from lendfolio.risk.clusters import Clusters
from lendfolio.risk.encoder import Encoder
from lendfolio.storage import retrieve, store
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import training_book

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    encoder, settings = Encoder.restore(retrieve(workspace.models / "encoder")), workspace.params.model
    clusters = Clusters.fit(training_book(workspace), encoder, settings.clusters, settings.seed)
    store(clusters.state(), workspace.models / "clusters")
    log.info(f"Clusters of borrowers: {len(clusters)}.")
