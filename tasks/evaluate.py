"""Write the model card, which completes the candidate."""

import logging

import polars as pl

from lendfolio.files import checksum, read_parquet, write_csv, write_json
from lendfolio.storage import retrieve
from lendfolio.valuation.bundle import Bundle
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import training_sample

log = logging.getLogger(__name__)

FIGURES = ("auc", "ks", "brier", "log_loss", "observed", "expected")


def run(workspace: Workspace) -> None:
    validation = retrieve(workspace.models / "experts")["validation"]
    past = read_parquet(workspace.data / "out_of_fold.parquet")
    book, correction = training_sample(workspace)
    bundle = Bundle.load(workspace.models / "kernels").with_card(book, past, validation, correction)
    bundle.card["settings"] = workspace.params.model_dump(mode="json", include={"history", "model", "valuation"})
    bundle.card["data_hash"] = checksum(workspace.loans, "md5")  # as in dvc.lock
    bundle.save(workspace.models / "candidate")
    write_json({name: validation[name] for name in FIGURES}, workspace.metrics / "model.json")
    write_csv(pl.DataFrame(validation["calibration"]), workspace.metrics / "calibration.csv")
    log.info(f"AUC {validation['auc']:.3f} on {validation['loans']:,} later loans, from {validation['from']}.")
