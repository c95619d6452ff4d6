"""The validated loans, as the settings want them seen."""

import polars as pl

from lendfolio.errors import InputError
from lendfolio.files import read_parquet
from lendfolio.loans import observe, restrict
from lendfolio.risk.sample import Sample, learning_sample
from lendfolio.workspace import Workspace


def validated_loans(workspace: Workspace) -> pl.DataFrame:
    if not workspace.loans.exists():
        raise InputError("The workspace has not read its loan book yet. Run `lendfolio run` first.")
    return read_parquet(workspace.loans)


def whole_book(workspace: Workspace) -> pl.DataFrame:
    return observe(validated_loans(workspace), workspace.params.history)


def watched_book(workspace: Workspace) -> pl.DataFrame:
    """What a champion is judged on. Loans issued after `issued_until` are what it is used on, so they count too."""
    return restrict(whole_book(workspace), workspace.params.history.model_copy(update={"issued_until": None}))


def training_sample(workspace: Workspace) -> Sample:
    return learning_sample(validated_loans(workspace), workspace.params.history)


def training_book(workspace: Workspace) -> pl.DataFrame:
    return training_sample(workspace).book
