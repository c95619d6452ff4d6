import polars as pl
import pytest

from lendfolio.errors import InputError

STATED, CLOSED = pl.col("installment").cast(pl.Float64), pl.col("loan_status").is_in(["Fully Paid", "Charged Off"])


@pytest.mark.parametrize("factor", [0, 9, None])
def test_installments_that_change_on_closed_loans_are_not_learnt(book, clean, loans_of, factor):
    changed = book.with_columns(STATED * pl.when(CLOSED).then(factor).otherwise(1))
    assert loans_of(changed)["installment"].equals(clean["installment"])


@pytest.mark.parametrize("factor", [0, 0.2, None])
def test_nor_are_odd_ones_that_the_user_accepts(book, clean, loans_of, factor):
    odd = book.with_columns(STATED * pl.when(CLOSED).then(factor).otherwise(0.4))
    with pytest.raises(InputError, match=r"typically 0\.40 times"):
        loans_of(odd)
    assert loans_of(odd, accept=["odd_installments"])["installment"].equals(clean["installment"])
