"""Keeps who the borrower is, and what happened after the listing, out of the features."""

import re

from lendfolio.loans.features import FEATURES
from lendfolio.loans.protected import protection, words_of
from lendfolio.reading.outcome_names import recorded_later_by, sounds_like_outcome
from lendfolio.reading.sheet import key


def refusal_of_extra(column: str) -> str | None:
    """For a file of standard columns. It can confirm nothing, so only what is beyond doubt is refused."""
    platform = recorded_later_by(column)
    return protection(column) or (platform and f"{platform} records it after the listing")


def refusal(column: str, is_outcome: bool, confirmed: bool) -> str | None:
    """Why a mapping's column may not be a feature, or None. Only a suspicion can be overruled."""
    if is_outcome:
        return "the mapping also reads it as an outcome, which was not known at listing"
    if why := protection(column):
        return why
    if confirmed or key(column) in map(key, FEATURES):
        return None
    if re.search(r"\bage\b", words_of(column)):
        return "it looks like the borrower's age. If it is the age of something else, add it to `confirmed_features`"
    if sounds_like_outcome(column):
        return "it looks like an outcome. If it was known at listing and never updated, add it to `confirmed_features`"
    return None
