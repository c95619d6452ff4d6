"""Keeps who the borrower is, and what happened after the listing, out of a mapping's features."""

import re

from lendfolio.loans.features import FEATURES
from lendfolio.reading.sheet import key

PERSONAL = re.compile(
    r"\b(sex|gender|male|female|dob|birth\w*|born|marital\w*|married|marriage|civil status|spouse|race|ethnic\w*"
    r"|religion|zip\d*|zipcode|postcode|post code|postal\w*|plz|(borrower|applicant|customer|client|person) ?age)\b"
)
# Also the age of an account or a firm, which the user may confirm.
MAYBE_PERSONAL = re.compile(r"\bage\b")
OUTCOME = re.compile(
    r"\b(pymnt|hardship|settlement|recover\w*|last fico|last credit pull|out prncp|total rec|loan status|lp"
    r"|charged? ?off\w*|written off|write ?offs?|default\w*|repaid|paid|arrears|overdue|past due|days late|dpd"
    r"|days delinquent|outstanding|closed|outcome|loss\w*|(last|next|total) payments?)\b"
)


def refusal(column: str, is_outcome: bool, confirmed: bool) -> str | None:
    """Why a column may not be a feature, or None. Only a suspicion that rests on its name can be overruled."""
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", column)).lower()
    if is_outcome:
        return "the mapping also reads it as an outcome, which was not known at listing"
    if PERSONAL.search(words) or key(column) in ("age", "extraage"):
        return "sex, age, marital status, origin and postcode never enter the model"
    if confirmed or key(column) in map(key, FEATURES):
        return None
    if MAYBE_PERSONAL.search(words):
        return "it looks like the borrower's age. If it is the age of something else, add it to `confirmed_features`"
    if OUTCOME.search(words):
        return "it looks like an outcome. If it was known at listing and never updated, add it to `confirmed_features`"
    return None
