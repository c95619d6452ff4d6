"""The files that make a bundle's folder an MLflow model: `MLmodel`, with the signature, and the requirements."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from lendfolio import __version__
from lendfolio.files import read_parquet
from lendfolio.loans.features import FEATURES
from lendfolio.registry.bundles import copy_files
from lendfolio.storage import verify
from lendfolio.valuation.bundle_format import read_card

MLMODEL = "MLmodel"
LOADER = "lendfolio.registry.pyfunc"  # stored in every version, so it is never renamed
CONTRACT = {"loan_id": "string", "amount": "double", "term_months": "long", "interest_rate": "double"}
OPTIONAL = {"issue_date": "datetime", "available": "double"}
OUTPUTS = {"loan_id": "string", "pd": "double", "expected_return": "double", "risk": "double", "available": "double"}
OUTPUTS |= {"cluster": "long", "reasons": "string", "flags": "string", "irr": "double"}


def make_model(bundle: Path) -> None:
    """The bundle's own files, and so its checksum, stay as they are."""
    if (bundle / MLMODEL).exists():
        return
    verify(bundle)

    from mlflow import __version__ as mlflow_release
    from mlflow import pyfunc

    requirements = [f"lendfolio>={__version__}", f"mlflow-skinny>={mlflow_release}"]
    with TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")  # checking one would take seconds
        pyfunc.save_model(scratch, loader_module=LOADER, signature=_signature(bundle), pip_requirements=requirements)
        copy_files(Path(scratch), bundle, ["requirements.txt", "conda.yaml", "python_env.yaml", MLMODEL])


def _signature(bundle: Path) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    card, history = read_card(bundle), read_parquet(bundle / "reference.parquet").schema
    features = {name: "string" if history[name] == pl.String else "double" for name in card["features"]}
    # A category that the model does not learn from is still flagged where the history never had its value.
    watched = {name: "string" for name in card["left_out"] if name in FEATURES and FEATURES[name].unit == "category"}
    optional = OPTIONAL | watched | {"requested_amount": "double"}  # which is the amount, unless it is given
    columns = CONTRACT | {name: kind for name, kind in (features | optional).items() if name not in CONTRACT}
    inputs = [ColSpec(kind, name, required=name in CONTRACT or name not in optional) for name, kind in columns.items()]
    return ModelSignature(Schema(inputs), Schema([ColSpec(kind, name) for name, kind in OUTPUTS.items()]))
