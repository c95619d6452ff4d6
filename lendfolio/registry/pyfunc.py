"""A bundle as MLflow's `pyfunc` flavour loads it: listings in the standard columns go in, and their scores come out."""

from pathlib import Path
from typing import Any

import pandas
import polars as pl
from mlflow.exceptions import MlflowException

from lendfolio.errors import InputError
from lendfolio.loans.schema import OFFER, OUTCOMES, TERMS
from lendfolio.reading import spelling
from lendfolio.reading.translation import UPPER_CASE
from lendfolio.registry.model_files import OUTPUTS
from lendfolio.validation import RULES, Checks
from lendfolio.valuation.bundle import Bundle
from lendfolio.valuation.scoring import BATCH

STANDARD = TERMS | OUTCOMES | OFFER
NAMED_FAULTS = 5


class Scorer:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def predict(self, model_input: pandas.DataFrame, params: dict[str, Any] | None = None) -> pandas.DataFrame:
        """MLflow has checked the columns against the signature."""
        if model_input.empty:
            return pandas.DataFrame(columns=list(OUTPUTS))
        try:
            scores = pl.concat(map(self.bundle.score, _listings(model_input).iter_slices(BATCH)))
        except InputError as error:  # MLflow's server tells the client the cause of its own kind of error alone
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return scores.select(list(OUTPUTS)).to_pandas().set_axis(model_input.index)


def _load_pyfunc(path: str) -> Scorer:
    """MLflow calls this by name."""
    return Scorer(Bundle.load(Path(path)))


def _listings(table: pandas.DataFrame) -> pl.DataFrame:
    given = pl.DataFrame([_typed(str(name), column) for name, column in table.items()])
    absent = (pl.lit(None, kind).alias(name) for name, kind in STANDARD.items() if name not in given)
    listings = given.with_columns(absent).with_columns(status=pl.lit("listed"))
    infinite = [
        (row, f"{column.name} is infinite")
        for column in given.select(pl.col(pl.Float64))
        for row in column.is_infinite().arg_true()
    ]
    if faults := sorted([*infinite, *Checks().broken_rules(listings, RULES).rows()]):
        named = ". ".join(f"Row {row + 1} ({given['loan_id'][row]}): {why}" for row, why in faults[:NAMED_FAULTS])
        more = f", and {len(faults) - NAMED_FAULTS:,} more" if len(faults) > NAMED_FAULTS else ""
        raise InputError(
            f"{named}{more}. Mend these listings or leave them out. Write 12% as 0.12, and dates as 2024-01-31."
        )
    return listings.cast({"term_months": STANDARD["term_months"]})


def _typed(name: str, column: pandas.Series) -> pl.Series:
    if column.dtype.kind == "M":
        return pl.Series(name, column).cast(pl.Date)
    if column.dtype.kind in "if":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    # JSON lets a number or a null into a column of text.
    cells = [
        None if is_blank else _spelt(name, str(cell)) for cell, is_blank in zip(column, column.isna(), strict=True)
    ]
    return pl.Series(name, cells, pl.String)


def _spelt(name: str, text: str) -> str | None:
    """As a file's cell is read, or `RENT` would be a value that the history never had."""
    if name == "loan_id":
        return text or None
    category = spelling.category(text)
    return None if category in spelling.MISSING else category.upper() if name in UPPER_CASE else category
