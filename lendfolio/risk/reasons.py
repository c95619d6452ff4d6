"""Why a loan's risk differs from an average loan's, from the model's own weights."""

import numpy as np
import polars as pl

from lendfolio.risk import inputs

MOST_REASONS = 4
SMALLEST_EFFECT = 0.02  # in log hazard
# Features that say nearly the same thing share their effect arbitrarily, so each of these gives one reason.
THEMES = (
    ("interest_rate", "sub_grade_rank", "grade", "sub_grade"),
    ("requested_amount", "installment", "payment_to_income", "loan_to_income"),
    ("revolving_balance", "balance_to_income"),
    ("open_accounts", "total_accounts", "accounts_open_share"),
    ("public_records", "bankruptcies", "months_since_public_record"),
    ("delinquencies_2y", "months_since_delinquency"),
)


def reasons(table: pl.DataFrame, effects: pl.DataFrame) -> pl.Series:
    """The largest `effects` of each loan in words, joined by semicolons. `table` has the features' values."""
    names, by_feature = effects.columns, effects.to_numpy().copy()
    rows = np.arange(effects.height)
    for theme in THEMES:
        if members := [names.index(name) for name in theme if name in names]:
            total = by_feature[:, members].sum(axis=1)
            lead = np.take(members, np.argmax(by_feature[:, members] * total[:, None], axis=1))
            by_feature[:, members] = 0
            by_feature[rows, lead] = total
    largest = np.argsort(-np.abs(by_feature), axis=1, kind="stable")[:, :MOST_REASONS]
    texts = np.full(largest.shape, None, object)
    for index, name in enumerate(names):
        loans, places = np.nonzero((largest == index) & (np.abs(by_feature[:, [index]]) >= SMALLEST_EFFECT))
        values = table[name].gather(loans).to_list()
        facts = {value: f"{inputs.describe(name).label}: {inputs.spell(name, value)}" for value in set(values)}
        texts[loans, places] = [
            f"{facts[value]} ({'raises' if effect > 0 else 'lowers'} risk)"
            for value, effect in zip(values, by_feature[loans, index].tolist(), strict=True)
        ]
    return pl.Series("reasons", ["; ".join(filter(None, row)) for row in texts.tolist()], pl.String)
