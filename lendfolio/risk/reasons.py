"""Why a loan's lifetime PD differs from the reference loan's, in words."""

import numpy as np
import polars as pl

from lendfolio.risk import inputs
from lendfolio.risk.contributions import Contributions

MOST_REASONS = 4
SMALLEST_EFFECT = 0.02  # in log PD
# Columns that say nearly the same thing share their effect arbitrarily, so each of these gives one reason.
THEMES = (
    ("interest_rate", "grade", "sub_grade"),
    ("requested_amount", "installment"),
    ("open_accounts", "total_accounts"),
    ("public_records", "bankruptcies", "months_since_public_record"),
    ("delinquencies_2y", "months_since_delinquency"),
)


def reasons(loans: pl.DataFrame, contributions: Contributions) -> pl.Series:
    """The largest contributions of each loan in words, joined by semicolons."""
    names, weights = contributions.own.columns, _weights(contributions)
    largest = np.argsort(-np.abs(weights), axis=1, kind="stable")[:, :MOST_REASONS]
    texts = np.full(largest.shape, None, object)
    for index, name in enumerate(names):
        rows, places = np.nonzero((largest == index) & (np.abs(weights[:, [index]]) >= SMALLEST_EFFECT))
        if not rows.size:
            continue
        values = loans[name].gather(rows).to_list()
        facts = {value: f"{inputs.describe(name).label}: {inputs.spell(name, value)}" for value in set(values)}
        texts[rows, places] = [
            f"{facts[value]} ({'raises' if weight > 0 else 'lowers'} risk)"
            for value, weight in zip(values, weights[rows, index].tolist(), strict=True)
        ]
    return pl.Series("reasons", ["; ".join(filter(None, row)) for row in texts.tolist()], pl.String)


def _weights(contributions: Contributions) -> np.ndarray:
    """Loans × columns: each contribution, with a theme's total on the member that does most in that direction.

    A reason prints one value, so its weight is zero unless that value alone moves PD clearly, and the same way.
    """
    names, own, weights = contributions.own.columns, contributions.own.to_numpy(), contributions.shared_out.to_numpy()
    weights, rows = weights.copy(), np.arange(len(own))
    for theme in THEMES:
        if members := [names.index(name) for name in theme if name in names]:
            total = weights[:, members].sum(axis=1)
            lead = np.take(members, np.argmax(own[:, members] * total[:, None], axis=1))
            weights[:, members] = 0
            weights[rows, lead] = total
    return np.where(own * np.sign(weights) >= SMALLEST_EFFECT, weights, 0)
