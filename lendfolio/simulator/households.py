"""How kinds of borrower differ, and how their features act together. No model is told a borrower's kind.

The truth favours no method: it has smooth products, which suit a network, and cliffs, which suit trees.
"""

from typing import NamedTuple

import polars as pl

_UTILISATION, _DEBT, _INQUIRIES = pl.col("revolving_utilisation"), pl.col("debt_to_income"), pl.col("inquiries_6m")
_BURDEN = pl.col("amount") / pl.col("annual_income")


class Household(NamedTuple):
    share: float
    shifts: tuple[float, float, float]  # in wealth, seniority and strain
    risk: pl.Expr  # what moves the log default hazard of this kind alone
    riskiest_age: int  # in months
    haste: float  # in the log prepayment hazard


HOUSEHOLDS = {
    "starting out": Household(
        0.3, (-0.6, -0.9, -0.1), 0.15 * (_INQUIRIES.clip(0, 6) - 1) - 0.06 * (pl.col("employment_years") - 2), 10, 0.0
    ),
    "stretched": Household(0.4, (0.0, 0.2, 0.8), 0.8 * (_UTILISATION - 0.7) + 3 * (_DEBT - 0.2), 14, -0.2),
    "established": Household(
        0.3, (0.7, 0.6, -0.8), 1.5 * (_BURDEN - 0.2) + 0.5 * (pl.col("delinquencies_2y") > 0), 20, 0.25
    ),
}
PRODUCTS = (
    3 * (_DEBT - 0.16) * (pl.col("term_months") == 60)
    + 0.005 * (pl.col("credit_score") - 710) * (pl.col("annual_income") / 60000).log()
)
CLIFFS = (
    0.5 * ((_UTILISATION > 0.8) & (_INQUIRIES >= 2))
    + 0.5 * ((pl.col("purpose") == "small_business") & (pl.col("amount") > 15000))
    + 0.3 * ((pl.col("home_ownership") == "rent") & (pl.col("employment_years") < 2))
)
CENTRE = 0.1  # about what all of these add to the average borrower


def with_households(applicants: pl.DataFrame, kind: pl.Series) -> pl.DataFrame:
    """Adds to `_risk` and `_haste`, and gives each a `_riskiest_age`. `kind` is a place in `HOUSEHOLDS`."""

    def own(field: str) -> pl.Expr:
        return pl.sum_horizontal(
            pl.lit(kind == place) * getattr(household, field) for place, household in enumerate(HOUSEHOLDS.values())
        )

    return applicants.with_columns(
        _risk=pl.col("_risk") + own("risk") + PRODUCTS + CLIFFS - CENTRE,
        _haste=pl.col("_haste") + own("haste"),
        _riskiest_age=own("riskiest_age"),
    )
