"""The monthly payment as it stood at listing."""

import polars as pl

from lendfolio.reading.outcomes import scheduled_installment


def with_contract_installments(loans: pl.DataFrame) -> pl.DataFrame:
    """Lenders change or clear a stated payment when a loan ends, which would tell a model how it ended."""
    if "installment" not in loans.columns:
        return loans
    return loans.with_columns(installment=scheduled_installment(loans).round(2))
