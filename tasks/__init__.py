"""The stages of `dvc.yaml`. Each module has `run(workspace)`, which loads, calls the library and saves."""

import lendfolio  # noqa: F401  (switches usage reporting off before any stage imports a library)

TRAINING = ("features", "cluster", "train", "valuation", "evaluate", "promote")
STAGES = (
    *("stamp", "ingest", "validate", "listings", "bids"),
    *TRAINING,
    *("champion", "score", "portfolio", "monitor", "report", "publish"),
)
