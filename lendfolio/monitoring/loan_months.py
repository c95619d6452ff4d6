"""A book as one row for each month in which each loan could have defaulted."""

import numpy as np
import polars as pl

from lendfolio.loans import Lifetimes
from lendfolio.loans.sampling import evenly_spaced
from lendfolio.loans.timeline import MONTHS_SEEN, month
from lendfolio.risk import RiskModel

MOST_LOANS = 200_000  # with more, sampling error is already far below any material change


def running_after(book: pl.DataFrame, after: int) -> pl.DataFrame:
    """The loans that were seen running in some month later than `after`."""
    loans = book.filter(MONTHS_SEEN > 0, month("issue_date") + MONTHS_SEEN > after)
    return evenly_spaced(loans, MOST_LOANS)


def loan_months(model: RiskModel, book: pl.DataFrame, after: int = 0) -> pl.DataFrame:
    """`issued, month, age, hazard, defaulted, loan` for the months later than `after`, with out-of-fold hazards."""

    def unroll(loans: pl.DataFrame, lifetimes: Lifetimes) -> pl.DataFrame:
        issued, seen = (column.to_numpy() for column in loans.select(month("issue_date"), seen=MONTHS_SEEN))
        ages = np.arange(1, lifetimes.default.shape[1] + 1)
        loan, age = np.nonzero((ages <= seen[:, None]) & (issued[:, None] + ages > after))
        return pl.DataFrame(
            {
                "loan": loans["_loan"].gather(loan),
                "issued": issued[loan],
                "month": issued[loan] + ages[age],
                "age": ages[age],
                "hazard": lifetimes.hazards()[0][loan, age].clip(1e-7, 1 - 1e-7).astype(float),
                "defaulted": loans["default_chance"].to_numpy()[loan] * (ages[age] == seen[loan]),
            }
        )

    return model.summarise(running_after(book, after).with_row_index("_loan"), unroll, out_of_fold=True)
