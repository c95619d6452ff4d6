"""Fit the kernels to the past loans' out-of-fold figures."""

import logging

from lendfolio.files import read_parquet, write_parquet
from lendfolio.risk.model import DefaultModel
from lendfolio.storage import retrieve
from lendfolio.valuation.bundle import Bundle
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import training_book

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    model, params = DefaultModel.restore(retrieve(workspace.models / "experts")["model"]), workspace.params
    bids = read_parquet(workspace.data / "bids" / "past.parquet")
    bundle, past = Bundle.around(model, training_book(workspace), bids, params.history, params.valuation)
    bundle.save(workspace.models / "kernels")
    write_parquet(past, workspace.data / "out_of_fold.parquet")
    weights = (f"{name} {source.weight:.2f}" for name, source in bundle.valuer.sources.items())
    log.info(f"Weights of the sources: {', '.join(weights)}.")
