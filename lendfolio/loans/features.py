"""The allow-list: what was known about a loan when it was listed, with the words that explain it.

A table holds only those that its file had. Nothing else can reach a model.
"""

from typing import Literal, NamedTuple

import polars as pl


class Feature(NamedTuple):
    label: str
    unit: Literal["money", "share", "number", "category"] = "number"


FEATURES = {
    "requested_amount": Feature("amount asked for", "money"),
    "term_months": Feature("term in months"),
    "interest_rate": Feature("interest rate", "share"),
    "installment": Feature("monthly payment", "money"),
    "grade": Feature("grade", "category"),
    "sub_grade": Feature("sub-grade", "category"),
    "platform_score": Feature("platform's own score"),
    "purpose": Feature("purpose", "category"),
    "state": Feature("state", "category"),
    "application_type": Feature("application type", "category"),  # individual, joint
    "home_ownership": Feature("housing", "category"),  # rent, mortgage, own, other
    "income_verification": Feature("income check", "category"),  # not_verified, source_verified, verified
    "employment_status": Feature("employment", "category"),
    "employment_years": Feature("years in work"),
    "annual_income": Feature("annual income", "money"),
    "debt_to_income": Feature("debt-to-income ratio", "share"),
    "credit_score": Feature("credit score"),
    "credit_history_months": Feature("months of credit history"),
    "inquiries_6m": Feature("credit inquiries in six months"),
    "delinquencies_2y": Feature("delinquencies in two years"),
    "delinquencies_7y": Feature("delinquencies in seven years"),
    "current_delinquencies": Feature("accounts now delinquent"),
    "months_since_delinquency": Feature("months since a delinquency"),
    "months_since_public_record": Feature("months since a public record"),
    "public_records": Feature("public records"),
    "bankruptcies": Feature("bankruptcies"),
    "open_accounts": Feature("open accounts"),
    "total_accounts": Feature("accounts ever opened"),
    "revolving_balance": Feature("revolving balance", "money"),
    "revolving_utilisation": Feature("revolving credit in use", "share"),
    # The richer bureau columns of later years.
    "accounts_opened_6m": Feature("accounts opened in six months"),
    "accounts_opened_12m": Feature("accounts opened in a year"),
    "accounts_opened_24m": Feature("accounts opened in two years"),
    "inquiries_12m": Feature("credit inquiries in a year"),
    "months_since_inquiry": Feature("months since a credit inquiry"),
    "months_since_new_account": Feature("months since a new account"),
    "months_since_new_card": Feature("months since a new card"),
    "mortgages": Feature("mortgages"),
    "accounts_with_balance": Feature("revolving accounts with a balance"),
    "card_utilisation": Feature("card credit in use", "share"),
    "card_credit_available": Feature("unused card credit", "money"),
    "card_limit": Feature("card limit", "money"),
    "cards_near_limit": Feature("cards near their limit", "share"),
    "total_credit_limit": Feature("total credit limit", "money"),
    "total_balance": Feature("balance of all accounts", "money"),
    "accounts_never_late": Feature("accounts never late", "share"),
    "previous_loans": Feature("earlier loans on the platform"),
}


def with_size(loans: pl.DataFrame) -> pl.DataFrame:
    """A loan's size is always known at listing: where the amount asked for is not given, it is the amount."""
    asked = loans.get_column("requested_amount", default=None)
    if "amount" not in loans.columns or (asked is not None and not asked.has_nulls()):
        return loans
    return loans.with_columns(requested_amount=pl.coalesce("^requested_amount$", "amount").cast(pl.Float64))
