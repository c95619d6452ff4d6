"""What the studies share: their inputs, checked, and the sentences that describe them."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from pydantic import ValidationError

from lendfolio.checked import faults_of
from lendfolio.errors import SettingsError
from lendfolio.loans.features import FEATURES
from lendfolio.loans.schema import EXTRA_PREFIX, OUTCOMES, TERMS
from lendfolio.loans.timeline import as_table
from lendfolio.settings.portfolio import PortfolioSettings
from lendfolio.simulator import is_simulated

STANDARD = {*TERMS, *OUTCOMES, *FEATURES}
SEASONED = 12  # months that a running loan must have been watched before it is evidence of anything
HIT = 1e-9  # a promise this close to the target meets it


def standard(loans: pl.DataFrame) -> pl.DataFrame:
    """Without any other column, which could carry a loan's future."""
    return loans.select(name for name in loans.columns if name in STANDARD or name.startswith(EXTRA_PREFIX))


def issued_loans(loans: Any) -> pl.DataFrame:
    """In an order that cannot depend on how they ended, since ties are broken by it."""
    return standard(as_table(loans)).filter(pl.col("status") != "listed").sort("issue_date", "loan_id")


def bids_on(loans: pl.DataFrame, bids: Any) -> pl.DataFrame | None:
    if bids is None:
        return None
    bids = (
        as_table(bids).select("loan_id", "investor_id", "amount").join(loans, "loan_id", "semi", maintain_order="left")
    )
    return bids if bids.height else None


def requests(
    portfolio: PortfolioSettings | None, budgets: Sequence[float | str], targets: Sequence[float | str]
) -> list[PortfolioSettings]:
    """The settings, asking for the least risk at each budget and target. Where none is given, at their own."""
    base = (portfolio or PortfolioSettings()).model_dump()
    base |= {"objective": "least_risk", "target_irr": None, "max_risk": None}
    try:
        asked = [
            PortfolioSettings.model_validate(base | {"budget": budget, "target_return": target})
            for budget in budgets or [base["budget"]]
            for target in targets or [base["target_return"]]
        ]
    except ValidationError as error:
        raise SettingsError(" ".join(faults_of(error, PortfolioSettings))) from None
    return list({(each.budget, each.target_return): each for each in asked}.values())


def at_least(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if count < least:
            raise SettingsError(f"{name} is {count}. Give at least {least}.")


def provenance(loans: pl.DataFrame, correction: str | None) -> list[str]:
    simulated = "These loans are simulated, and so is every figure here." if is_simulated(loans) else None
    return [note for note in (simulated, correction) if note]


def about_bids(bids: pl.DataFrame | None) -> str:
    if bids is None:
        return "There are no bids, so the paper's borrower-kernel, multi-attribute and multi-kernel models coincide."
    return "Each listing is shown with all its bids, where a live investor sees only those placed so far."
