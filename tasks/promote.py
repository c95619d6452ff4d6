"""Register the candidate and put it through the gate, once.

The decision is an output, so it travels with the workspace: a later run, or a clone, does not undo a rollback.
"""

import logging
from typing import Any

from lendfolio.files import read_json, write_json
from lendfolio.registry import Registry, Version
from lendfolio.storage import read_card, verify
from tasks.workspace import Workspace
from tasks.workspace.models import current_champion, mended, registry_of

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    path = workspace.models / "decision.json"
    if workspace.is_experiment:
        log.info("This is an experiment, so nothing is registered or promoted.")
        if not path.exists():
            write_json({"bundle": None, "version": None, "action": "an experiment", "why": ""}, path)
    elif not is_decided(workspace):
        registry = registry_of(workspace)
        champion, challenger = current_champion(workspace), registry.register(workspace.models / "candidate")
        if challenger == champion:
            action, why = "promoted", "It is the champion already."
        else:
            registry.set_alias("challenger", challenger)
            action, why, evidence = _gate(workspace, registry, challenger, champion)
            registry.decide(action, challenger, why, evidence, who="pipeline")
        write_json({"bundle": challenger.bundle, "version": challenger.number, "action": action, "why": why}, path)
        log.info(f"Version {challenger.number} is {action}. {why}")


def is_decided(workspace: Workspace) -> bool:
    if not (path := workspace.models / "decision.json").exists():
        return False
    decision, champion = read_json(path), current_champion(workspace)
    is_lost = decision["action"] == "promoted" and champion is None
    is_freed = decision["action"] == "awaiting approval" and not workspace.params.registry.approval
    return decision["bundle"] == verify(workspace.models / "candidate") and not is_lost and not is_freed


def _gate(
    workspace: Workspace, registry: Registry, challenger: Version, champion: Version | None
) -> tuple[str, str, dict[str, Any]]:
    from lendfolio.bundle import Bundle
    from lendfolio.monitoring import judge
    from tasks.workspace.book import training_book

    new = Bundle.load(registry.path(challenger))
    for withdrawn in registry.withdrawn():
        card = read_card(registry.path(withdrawn))
        if all(card[key] == new.card[key] for key in ("data_hash", "settings", "features")):
            return (
                "rejected",
                f"It has the loans and settings of version {withdrawn.number}, which a person withdrew.",
                {},
            )
    old = Bundle.load(mended(workspace, champion)) if champion else None
    same_data = old is not None and old.card["data_hash"] == new.card["data_hash"]
    verdict = judge(new, old, training_book(workspace), same_data, read_json(workspace.data / "listing_columns.json"))
    passed = "awaiting approval" if workspace.params.registry.approval else "promoted"
    return passed if verdict.promote else "rejected", verdict.reason, verdict.evidence
