"""Fixtures whose figures can be worked out by hand, for the portfolio and the account."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from lendfolio.loans import Contract, Economics, Positions, schema
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.timeline import observe
from lendfolio.valuation.forecast import Forecast


def constant_hazard(loans):
    """Each loan defaults at its monthly `hazard` and never repays early."""
    hazard, term, ages = loans["hazard"].to_numpy()[:, None], loans["term_months"].to_numpy()[:, None], np.arange(60)
    return Lifetimes((1 - hazard) ** ages * hazard * (ages < term), (1 - hazard) ** term * (ages == term - 1))


@pytest.fixture
def forecast():
    """No fees and no recoveries, so that figures can be worked out by hand."""
    return Forecast(constant_hazard, Economics(service_fee=0.0, recovery_rate=0.0))


@pytest.fixture
def listings(forecast):
    """Make simulated scores whose returns and risks are those that the forecast implies."""

    def make(count, seed=0, **columns):
        rng = np.random.default_rng(seed)
        quality = rng.random(count)
        loans = pl.DataFrame(
            {
                "loan_id": [f"L{row}" for row in range(count)],
                "amount": 10_000.0,
                "available": 25.0 * rng.integers(4, 400, count),
                "interest_rate": 0.06 + 0.14 * quality + rng.normal(0, 0.005, count),
                "term_months": rng.choice([36, 60], count),
                "hazard": 0.001 + 0.007 * quality,
                "grade": np.array(list("ABCDE"))[(5 * quality).astype(int)],
                "state": rng.choice(["CA", "NY", "TX", "WA"], count),
            }
        ).with_columns(**columns)
        mean, variance = Positions.listed(loans).prospects(constant_hazard(loans), forecast.economics).return_moments()
        return loans.with_columns(expected_return=mean, risk=np.sqrt(variance))

    return make


@pytest.fixture
def book():
    """Four loans of $1,000 at 12% for 36 months, on 31 January 2021."""
    payment = 1000 * float(Contract(0.12, 36).installment)
    rows = [
        ("current", date(2020, 1, 1), "current", 12, date(2021, 1, 1), 0.0),
        ("late", date(2020, 1, 1), "late", 10, date(2020, 11, 1), 0.0),
        ("repaid", date(2017, 1, 1), "repaid", 36, date(2020, 1, 1), 0.01),
        ("lost", date(2017, 1, 1), "defaulted", 6, date(2017, 7, 1), 0.01),
    ]
    loans = [
        {
            "loan_id": loan_id,
            "issue_date": issued,
            "amount": 1000.0,
            "term_months": 36,
            "interest_rate": 0.12,
            "grade": "B",
            "status": status,
            "snapshot_date": date(2021, 1, 31),
            "last_payment_date": last_paid,
            "paid": payment * payments,
            "recoveries": 0.0,
            "collection_fees": 0.0,
            "balance": 0.0 if status == "defaulted" else 1000 * float(Contract(0.12, 36).balance(payments)),
            "hazard": hazard,
        }
        for loan_id, issued, status, payments, last_paid, hazard in rows
    ]
    return observe(pl.DataFrame(loans, {**schema.TERMS, **schema.OUTCOMES, "hazard": pl.Float64}))
