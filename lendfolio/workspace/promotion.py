"""Putting the newest candidate through the gate, once."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypedDict, cast

from lendfolio.files import read_json
from lendfolio.registry import Action, Registry, Version
from lendfolio.registry.decisions import ChampionRecord
from lendfolio.storage import verify
from lendfolio.valuation.bundle_format import read_card
from lendfolio.valuation.card import have_same_loans
from lendfolio.workspace import Workspace
from lendfolio.workspace.book import training_book, watched_book
from lendfolio.workspace.models import current_champion, mended, registry_of

if TYPE_CHECKING:
    from lendfolio.monitoring.findings import Performance, Predecessor
    from lendfolio.valuation.bundle import Bundle

log = logging.getLogger(__name__)

JUDGED = "predecessor"  # in a decision's evidence: the champion of the day, on the months that it never saw


class GateDecision(TypedDict):
    """It is a stage's output, so it travels with the workspace: a later run, or a clone, does not undo a rollback."""

    bundle: str | None  # None after an experiment
    version: int | None
    action: str
    why: str


def last_decision(workspace: Workspace) -> GateDecision | None:
    return read_json(workspace.decision) if workspace.decision.exists() else None


def is_decided(workspace: Workspace) -> bool:
    if not (decision := last_decision(workspace)):
        return False
    is_lost = decision["action"] == "promoted" and current_champion(workspace) is None
    is_freed = decision["action"] == "awaiting approval" and not workspace.params.registry.approval
    return decision["bundle"] == verify(workspace.models / "candidate") and not is_lost and not is_freed


def decide(workspace: Workspace) -> GateDecision:
    """Register the candidate as the challenger, and make it champion if it passes."""
    registry = registry_of(workspace)
    champion, challenger = current_champion(workspace), registry.register(workspace.models / "candidate")
    action: Action = "promoted"
    why = "It is the champion already."
    if challenger != champion:
        registry.set_alias("challenger", challenger)
        action, why, evidence = _gate(workspace, registry, challenger, champion)
        registry.decide(action, challenger, why, evidence, who="pipeline")
    return {"bundle": challenger.bundle, "version": challenger.number, "action": action, "why": why}


def predecessor(record: ChampionRecord) -> "Predecessor | None":
    """The champion that this one met at the gate, as it was judged then."""
    evidence = (it["evidence"] or {} for it in reversed(record["decisions"]) if it["version"] == record["version"])
    return next((cast("Predecessor", it[JUDGED]) for it in evidence if JUDGED in it), None)


def _gate(
    workspace: Workspace, registry: Registry, challenger: Version, champion: Version | None
) -> tuple[Action, str, Mapping[str, object]]:
    from lendfolio.monitoring import judge
    from lendfolio.valuation.bundle import Bundle

    new = Bundle.load(registry.path(challenger))
    for withdrawn in registry.withdrawn():
        card = read_card(registry.path(withdrawn))
        if have_same_loans(card, new.card) and all(
            card.get(key) == new.card.get(key) for key in ("settings", "features")
        ):
            why = f"It has the loans and settings of version {withdrawn.number}, which a person withdrew."
            return "rejected", why, {}
    old = Bundle.load(mended(workspace, champion)) if champion else None
    same_data = old is not None and have_same_loans(old.card, new.card)
    verdict = judge(new, old, training_book(workspace), same_data, read_json(workspace.data / "listing_columns.json"))
    evidence: dict[str, object] = dict(verdict.evidence)
    if (
        champion
        and old
        and old.card["simulated"] == new.card["simulated"]
        and (found := _on_new_months(workspace, old))
    ):
        evidence[JUDGED] = {"version": champion.number, "performance": found}
        log.info(f"Version {champion.number} on the months that it never saw: {found['verdict']}.")
    passed: Action = "awaiting approval" if workspace.params.registry.approval else "promoted"
    return passed if verdict.promote else "rejected", verdict.reason, evidence


def _on_new_months(workspace: Workspace, champion: "Bundle") -> "Performance | None":
    """The challenger has learnt from these months, so once it is promoted nothing could be judged on them."""
    from lendfolio.monitoring import performance

    book = watched_book(workspace)
    if not set(champion.card["features"]) <= set(book.columns):
        return None
    found = performance(champion, book, workspace.params.monitoring)
    return found if found["loan_months"] else None
