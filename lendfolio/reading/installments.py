"""The monthly payment as it stood at listing."""

from statistics import median

import polars as pl

from lendfolio.errors import InputError
from lendfolio.loans.timeline import DEFAULTED, REPAID
from lendfolio.reading.outcomes import scheduled_installment

SAMPLE = 2_000  # loans of each batch


class StatedInstallments:
    """A wrong unit in the amount, the rate or the term shows in them, on open and closed loans alike."""

    def __init__(self) -> None:
        self._of_open: list[float] = []
        self._of_closed: list[float] = []

    def add(self, loans: pl.DataFrame) -> None:
        if "installment" not in loans.columns:
            return
        stated = loans.lazy().select("installment", "amount", "interest_rate", "term_months", closed=REPAID | DEFAULTED)
        for closed, ratios in ((False, self._of_open), (True, self._of_closed)):
            some = stated.filter(pl.col("installment") > 0, closed=closed).head(SAMPLE).collect()
            if isinstance(ratio := (some["installment"] / scheduled_installment(some)).median(), float):
                ratios.append(ratio)

    def check(self, file: str) -> None:
        typical = [median(ratios) for ratios in (self._of_open, self._of_closed) if ratios]
        if typical and not any(0.8 < ratio < 1.25 for ratio in typical):
            raise InputError(
                f"{file}: installments are typically {typical[0]:,.2f} times the level monthly payment of the amount, "
                "rate and term. Check the units of those four columns. If they are right, add odd_installments to "
                "data.accept (--accept)."
            )


def with_contract_installments(loans: pl.DataFrame) -> pl.DataFrame:
    """Lenders change or clear a stated payment when a loan ends, which would tell a model how it ended."""
    if "installment" not in loans.columns:
        return loans
    return loans.with_columns(installment=scheduled_installment(loans).round(2))
