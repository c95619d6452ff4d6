"""Choose the experts' settings on later loans, and fit the ensemble."""

import logging

from lendfolio.risk.clusters import Clusters
from lendfolio.risk.encoder import Encoder
from lendfolio.risk.model import DefaultModel
from lendfolio.storage import retrieve, store
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import training_book

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    encoder = Encoder.restore(retrieve(workspace.models / "encoder"))
    clusters = Clusters(**retrieve(workspace.models / "clusters"))
    model = DefaultModel(**dict(workspace.params.model))
    model.fit_ensemble(training_book(workspace), encoder, clusters, workspace.mapper)
    store({"model": model.state(), "validation": model.validation_}, workspace.models / "experts")
    log.info("Experts: {experts}. Penalty: {penalty:g}.".format(**model.validation_))
