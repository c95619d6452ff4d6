"""Which allow-listed columns a model uses, and the ratios that it derives from them."""

from collections.abc import Collection

import polars as pl

from lendfolio.errors import SettingsError
from lendfolio.loans.features import FEATURES, Feature
from lendfolio.loans.schema import EXTRA_PREFIX

LEAST_INCOME = 1.0  # so that no income gives the worst ratios, where blank ones would count as average
_INCOME = pl.when(pl.col("annual_income") > 0).then("annual_income")
_SUB_GRADES = {f"{grade}{step + 1}": 5.0 * rank + step for rank, grade in enumerate("ABCDEFG") for step in range(5)}

DERIVED = {
    "payment_to_income": (Feature("payment-to-income ratio", "share"), 12 * pl.col("installment") / _INCOME),
    "loan_to_income": (Feature("loan-to-income ratio", "share"), pl.col("requested_amount") / _INCOME),
    "balance_to_income": (Feature("revolving-debt-to-income ratio", "share"), pl.col("revolving_balance") / _INCOME),
    "accounts_open_share": (
        Feature("share of accounts still open", "share"),
        pl.col("open_accounts") / pl.col("total_accounts").clip(lower_bound=1),
    ),
    # People ask for round sums, so an odd one is often the most that the lender would allow.
    "odd_amount": (Feature("amount is not a round sum"), (pl.col("requested_amount") % 100 != 0).cast(pl.Float64)),
    "sub_grade_rank": (
        Feature("sub-grade"),
        pl.col("sub_grade").replace_strict(_SUB_GRADES, default=None, return_dtype=pl.Float64),
    ),
}

# The way that risk is known to move with a feature. The fit starts from it, and may not go against it.
DIRECTIONS = {
    **dict.fromkeys(
        """interest_rate sub_grade_rank debt_to_income payment_to_income loan_to_income inquiries_6m inquiries_12m
        revolving_utilisation card_utilisation cards_near_limit delinquencies_2y delinquencies_7y current_delinquencies
        public_records bankruptcies accounts_opened_6m accounts_opened_12m accounts_opened_24m""".split(),
        1,
    ),
    **dict.fromkeys(
        """credit_score platform_score annual_income card_credit_available accounts_never_late months_since_delinquency
        months_since_public_record months_since_inquiry months_since_new_account months_since_new_card""".split(),
        -1,
    ),
}
# The rate acts through the first of these and income through the second, so they are held too, though they may be flat.
CARRIERS = {"installment": 1, "balance_to_income": 1}
# A blank here means that it never happened, which is no worse than long ago.
BLANK_IS_NEVER = ("months_since_delinquency", "months_since_public_record", "months_since_inquiry")


def describe(name: str) -> Feature:
    if name in DERIVED:
        return DERIVED[name][0]
    return FEATURES.get(name) or Feature(name.removeprefix(EXTRA_PREFIX).replace("_", " "))


def spell(name: str, value: float | str | None) -> str:
    """A value as a person would write it."""
    if value is None:
        return "not given"
    if isinstance(value, str):
        return value.replace("_", " ")
    if name == "sub_grade_rank":
        return list(_SUB_GRADES)[round(value)]
    unit, value = describe(name).unit, value + 0  # which drops the sign of −0
    if unit == "share":
        return f"{value:.1%}"
    return f"{value:,.0f}" if unit == "money" or abs(value) >= 1000 else f"{value:.3g}"


def allowed(loans: pl.DataFrame) -> list[str]:
    """The allow-listed columns that hold at least one value."""
    names = [*FEATURES, *sorted(name for name in loans.columns if name.startswith(EXTRA_PREFIX))]
    return [name for name in names if name in loans and loans[name].null_count() < loans.height]


def offered(listings: pl.DataFrame) -> list[str]:
    """The allow-listed columns that listings have. A blank "months since" is an answer: it never happened."""
    never = [name for name in listings.columns if name in FEATURES and name.startswith("months_since")]
    return sorted({*allowed(listings), *never})


def choose_columns(
    book: pl.DataFrame, in_listings: Collection[str] | None, excluded: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """The columns to learn from, and the others with the reason for each."""
    for name in excluded:
        if name not in FEATURES and name not in book:
            raise SettingsError(f"model.exclude_features names {name!r}, which is no feature. Check its spelling.")
    left_out = {}
    for name in allowed(book):
        if name in excluded:
            left_out[name] = "excluded in the settings"
        elif in_listings is not None and name not in in_listings:
            left_out[name] = "the listings do not have it"
    return [name for name in allowed(book) if name not in left_out], left_out


def with_derived(loans: pl.DataFrame, columns: Collection[str], least_income: float = LEAST_INCOME) -> pl.DataFrame:
    """Just `columns`, and what can be derived from them."""
    if "annual_income" in columns:
        loans = loans.with_columns(pl.col("annual_income").clip(least_income))
    derived = {name: formula for name, (_, formula) in DERIVED.items() if set(sources(name)) <= set(columns)}
    return loans.select(*columns, **derived)


def sources(name: str) -> list[str]:
    return DERIVED[name][1].meta.root_names() if name in DERIVED else [name]
