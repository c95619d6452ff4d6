"""Whether a challenger may replace the champion."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, TypedDict

import numpy as np
import polars as pl

from lendfolio.loans.timeline import as_book
from lendfolio.monitoring.loan_months import loan_months, running_after
from lendfolio.risk.card import CalibrationGroup, ModelCard, Validation
from lendfolio.risk.metrics import log_losses

if TYPE_CHECKING:
    from lendfolio.valuation.bundle import Bundle

ENOUGH_DEFAULTS = 30
OVERALL_LIMIT, FIFTH_LIMIT = 0.1, 0.3  # by which defaults may be off, as a share of those expected
CALIBRATION_Z = 3
RANKING_Z = 2
USEFUL_AUC = 0.55  # enough where there are too few later defaults to prove anything
# Standard errors by which the challenger must lead. Months that the champion never saw are a fair test, so a modest
# lead will do; on months that both learnt from it must be clear.
LEAD_ON_NEW_MONTHS, LEAD_ON_ALL_MONTHS = 1.0, 2.0


class Evidence(TypedDict):
    calibration: list[CalibrationGroup]
    # Where the challenger was compared with a champion.
    months: NotRequired[str]
    loan_months: NotRequired[int]
    defaults: NotRequired[float]
    challenger_log_loss: NotRequired[float]
    champion_log_loss: NotRequired[float]
    lead_in_standard_errors: NotRequired[float]


class Verdict(NamedTuple):
    promote: bool
    reason: str
    evidence: Evidence


def judge(
    challenger: "Bundle",
    champion: "Bundle | None",
    book: Any,
    same_data: bool = False,
    in_listings: Collection[str] | None = None,
) -> Verdict:
    """Compare out-of-fold log loss on the loan-months of `book`, which is the challenger's."""
    evidence: Evidence = {"calibration": challenger.card["calibration"]["overall"]}
    if fault := miscalibration(challenger.card):
        return Verdict(False, f"It fails the calibration check: {fault}.", evidence)
    if fault := weak_ranking(challenger.card["validation"]):
        return Verdict(False, f"It fails the ranking check: {fault}.", evidence)
    if champion is None:
        return Verdict(True, "It is the first model, and passes the checks of calibration and ranking.", evidence)
    if challenger.card["simulated"] and not champion.card["simulated"]:
        return Verdict(False, "It learnt from simulated loans, and the champion from real ones.", evidence)
    book = as_book(book)
    if cause := _unfit(champion, challenger, book, in_listings):
        return Verdict(True, f"It passes the checks of calibration and ranking, and the champion {cause}.", evidence)

    cut_off = champion.model.cut_off
    is_fresh = not same_data and running_after(book, cut_off)["default_chance"].to_numpy().sum() >= ENOUGH_DEFAULTS
    ours, theirs = (loan_months(bundle.model, book, cut_off if is_fresh else 0) for bundle in (challenger, champion))
    our_loss, their_loss = (log_losses(m["defaulted"].to_numpy(), m["hazard"].to_numpy()) for m in (ours, theirs))
    by_loan = np.bincount(ours["loan"].to_numpy(), their_loss - our_loss)
    # The floor makes a tie of two models that differ only by rounding.
    lead = by_loan.sum() / max(np.sqrt(by_loan.size) * by_loan.std(), 1.0)
    where = "the months since the champion's cut-off" if is_fresh else "all months"
    evidence |= {
        "months": where,
        "loan_months": ours.height,
        "defaults": round(ours["defaulted"].to_numpy().sum(), 1),
        "challenger_log_loss": round(our_loss.mean(), 8),
        "champion_log_loss": round(their_loss.mean(), 8),
        "lead_in_standard_errors": round(lead, 2),
    }
    if lead > (LEAD_ON_NEW_MONTHS if is_fresh else LEAD_ON_ALL_MONTHS):
        return Verdict(True, f"It beats the champion on {where}, by {lead:.1f} standard errors.", evidence)
    if lead < -LEAD_ON_ALL_MONTHS:
        return Verdict(False, f"It is worse than the champion on {where}, by {-lead:.1f} standard errors.", evidence)
    if same_data:
        return Verdict(True, "It ties with the champion on unchanged loans, so the new settings take effect.", evidence)
    return Verdict(False, f"There is too little evidence on {where} that it is better.", evidence)


def miscalibration(card: ModelCard) -> str | None:
    """The first group whose out-of-fold defaults are significantly and materially off, in words."""
    groups = [("the book", OVERALL_LIMIT, group) for group in card["calibration"]["overall"]]
    groups += [(f"risk fifth {group['group']}", FIFTH_LIMIT, group) for group in card["calibration"]["risk_fifth"]]
    for where, limit, group in groups:
        expected = group["expected"] * group["loans"]
        if abs(group["defaults"] - expected) > limit * expected + CALIBRATION_Z * np.sqrt(expected):
            return f"it expects {expected:,.0f} defaults in {where}, where {group['defaults']:,.0f} came"
    return None


def weak_ranking(later: Validation) -> str | None:
    """In words, if it ranks later loans no better than chance, or clearly worse than their interest rates do."""
    area, doubt = later["auc"], RANKING_Z * later["auc_error"]
    found = f"its AUC on later loans is {area:.2f} ± {later['auc_error']:.2f}"
    if not area > min(0.5 + doubt, USEFUL_AUC):
        return f"{found}, no better than chance. Add loans, or features that were known at listing"
    if area + doubt < later["rate_auc"]:
        return f"{found}, and the interest rate alone has {later['rate_auc']:.2f}. Raise model.penalty, or use the rate"
    return None


def _unfit(
    champion: "Bundle", challenger: "Bundle", book: pl.DataFrame, in_listings: Collection[str] | None
) -> str | None:
    """Why the champion cannot go on serving, however well it predicts."""
    if champion.card["simulated"] and not challenger.card["simulated"]:
        return "learnt from simulated loans"
    as_of = challenger.card.get("settings", {}).get("history", {}).get("as_of")
    if as_of and champion.card["snapshot_date"] > as_of:
        return f"knows what happened after {as_of}"
    usable = set(book.columns) & set(book.columns if in_listings is None else in_listings)
    if lost := set(champion.card["features"]) - (usable - set(challenger.model.exclude_features)):
        return f"relies on features that are gone or excluded ({', '.join(sorted(lost))})"
    return None
