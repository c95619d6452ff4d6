"""Who applies for a loan, how risky they really are, and what the platform charges them."""

import numpy as np
import polars as pl

from lendfolio.loans import Contract
from lendfolio.simulator.households import HOUSEHOLDS, with_households

# Purpose: share of applicants, and effect on the log default hazard.
PURPOSES = {
    "debt_consolidation": (0.48, 0.0),
    "credit_card": (0.19, -0.2),
    "home_improvement": (0.08, 0.0),
    "other": (0.1, 0.15),
    "major_purchase": (0.05, -0.15),
    "small_business": (0.05, 0.65),
    "car": (0.03, -0.25),
    "medical": (0.02, 0.2),
}
STATES = {"CA": 0.22, "NY": 0.14, "TX": 0.14, "FL": 0.12, "IL": 0.08, "NJ": 0.08, "PA": 0.08, "OH": 0.07, "GA": 0.07}
SUB_GRADES = [f"{grade}{step}" for grade in "ABCDEFG" for step in range(1, 6)]


def draw_applicants(count: int, rng: np.random.Generator) -> pl.DataFrame:
    """The features, with the truth beside them: `_risk`, its unobservable part `_hidden`, `_haste` to prepay."""

    def noise(scale: float = 1) -> np.ndarray:
        return scale * rng.standard_normal(count)

    def pick(values: list[str], index: np.ndarray) -> pl.Series:
        return pl.Series(values).gather(index)

    kind = rng.choice(len(HOUSEHOLDS), count, p=[household.share for household in HOUSEHOLDS.values()])
    shifts = np.array([household.shifts for household in HOUSEHOLDS.values()])
    wealth, seniority, strain = shifts[kind].T + [noise(0.7) for _ in range(3)]
    income = np.round(np.exp(11 + 0.45 * wealth + noise(0.25)), -2)
    amount = np.clip(np.round(income * np.exp(-1.8 + noise(0.55)) / 25) * 25, 1000, 35000)
    term = np.where(rng.random(count) < 0.05 + amount / 55000, 60, 36)
    score = np.clip(np.round((708 - 20 * strain + 7 * seniority + noise(22)) / 5) * 5, 660, 845)
    utilisation = np.clip(0.5 + 0.2 * strain + noise(0.16), 0, 1.05).round(3)
    debt = np.clip(0.16 + 0.04 * strain - 0.015 * wealth + noise(0.055), 0, 0.4).round(4)
    inquiries = rng.poisson(np.exp(-0.3 + noise(0.6)))
    delinquencies = rng.poisson(np.exp(-2 + 0.5 * strain))
    records = rng.poisson(0.07, count)
    accounts = 2 + rng.poisson(np.exp(2 + 0.2 * seniority + 0.1 * strain))
    shares, effects = np.array(list(PURPOSES.values())).T
    purpose = rng.choice(len(PURPOSES), count, p=shares)

    priced = -0.011 * (score - 710) + 0.3 * (term == 60) + 0.5 * (utilisation - 0.5) + 0.07 * np.minimum(inquiries, 6)
    overlooked = (
        effects[purpose]
        - 0.4 * np.log(income / 60000)
        + 1.2 * (debt - 0.16)
        + 0.08 * np.minimum(inquiries, 6)
        + 0.25 * (records > 0)
        + 3 * np.maximum(amount / income - 0.2, 0) * utilisation
    )
    hidden, underwriter = noise(0.5), noise(0.2)
    step = np.clip(np.round(9.5 + 11 * (priced + 0.3 * overlooked + underwriter) + noise(1.5)), 0, 34).astype(int)
    rate = (0.06 + 0.0062 * step).round(4)
    applicants = pl.DataFrame(
        {
            "amount": amount,
            "requested_amount": amount,
            "term_months": term.astype(np.int32),
            "interest_rate": rate,
            "installment": (amount * Contract(rate, term).installment).round(2),
            "grade": pick(list("ABCDEFG"), step // 5),
            "sub_grade": pick(SUB_GRADES, step),
            "purpose": pick(list(PURPOSES), purpose),
            "state": pick(list(STATES), rng.choice(len(STATES), count, p=list(STATES.values()))),
            "home_ownership": pick(["rent", "mortgage", "own"], np.digitize(wealth + seniority + noise(), [0, 2.4])),
            "income_verification": pick(["not_verified", "source_verified", "verified"], rng.integers(3, size=count)),
            "employment_years": np.clip(np.round(5 + 3 * seniority + noise(2.5)), 0, 10),
            "annual_income": income,
            "debt_to_income": debt,
            "credit_score": score,
            "credit_history_months": np.round(36 + np.exp(4.8 + 0.4 * seniority + noise(0.3))),
            "inquiries_6m": inquiries.astype(float),
            "delinquencies_2y": delinquencies.astype(float),
            "months_since_delinquency": pl.Series(
                np.where(delinquencies > 0, rng.integers(1, 24, count), np.nan), nan_to_null=True
            ),
            "public_records": records.astype(float),
            "open_accounts": accounts.astype(float),
            "total_accounts": (accounts + rng.poisson(np.exp(2.4 + 0.35 * seniority))).astype(float),
            "revolving_balance": np.round(income * utilisation * np.exp(-1 + noise(0.5))),
            "revolving_utilisation": utilisation,
            "_risk": priced + overlooked + underwriter + hidden,
            "_hidden": hidden,
            "_haste": 0.005 * (score - 710) - 0.6 * (utilisation - 0.5) + 2 * (rate - 0.12) + noise(0.3),
        }
    )
    return with_households(applicants, pl.Series(kind))
