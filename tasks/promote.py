"""Register the candidate and put it through the gate, once."""

import logging

from lendfolio.files import write_json
from lendfolio.workspace import Workspace
from lendfolio.workspace.promotion import GateDecision, decide, is_decided

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    if workspace.is_experiment:
        log.info("This is an experiment, so nothing is registered or promoted.")
        if not workspace.decision.exists():
            write_json(GateDecision(bundle=None, version=None, action="an experiment", why=""), workspace.decision)
    elif not is_decided(workspace):
        decision = decide(workspace)
        write_json(decision, workspace.decision)
        log.info(f"Version {decision['version']} is {decision['action']}. {decision['why']}")
