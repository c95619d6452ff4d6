"""The arithmetic of a level-payment loan of one dollar. Rates are annual fractions, terms and ages are months."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]

RECOVERY_DELAY = 6  # months from a defaulted loan's last payment to its recoveries


def _monthly(rate: ArrayLike) -> Floats:
    # A tiny floor gives an interest-free loan the limits of the formulas below.
    return np.maximum(np.asarray(rate, dtype=float) / 12, 1e-9)


def _annuity(rate: ArrayLike, months: ArrayLike) -> Floats:
    """The present value of one dollar a month."""
    monthly = _monthly(rate)
    return -np.expm1(-np.asarray(months) * np.log1p(monthly)) / monthly


def payment(rate: ArrayLike, term: ArrayLike) -> Floats:
    return 1 / _annuity(rate, term)


def balance(rate: ArrayLike, term: ArrayLike, age: ArrayLike) -> Floats:
    """What is owed after `age` payments."""
    return _annuity(rate, np.maximum(np.asarray(term) - np.asarray(age), 0)) / _annuity(rate, term)


def scheduled_life(rate: ArrayLike, term: ArrayLike) -> Floats:
    """The area under the scheduled balance, in years: the interest paid, divided by the rate."""
    return (payment(rate, term) * np.asarray(term) - 1) / (12 * _monthly(rate))


def irr(cash_by_month: ArrayLike) -> float:
    """The effective annual rate at which cash flows are worth nothing: -1 if nothing comes back."""
    from scipy.optimize import brentq

    cash = np.asarray(cash_by_month, dtype=float)
    if not (cash < 0).any():
        return float("nan")
    cash = np.trim_zeros(cash)

    def present_value(monthly: float) -> float:
        return float(np.polynomial.polynomial.polyval(1 / (1 + monthly), cash))

    # Widening from zero finds the root nearest to it where reinvestment gives several.
    for reach in (0.02, 0.1, 0.5):
        if present_value(-reach) * present_value(reach) <= 0:
            return float((1 + brentq(present_value, -reach, reach)) ** 12 - 1)
    return -1.0 if cash.sum() < 0 else float("inf")
