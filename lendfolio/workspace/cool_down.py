"""The pause between the retrains that the monitor asks for. One that was interrupted does not count."""

import time

from lendfolio.workspace.folder import Workspace

ASKED, FINISHED = "retrain-asked", "last-retrain"


def is_cooling_down(workspace: Workspace) -> bool:
    last, days = workspace.private / FINISHED, workspace.params.operations.cool_down_days
    return last.exists() and time.time() - last.stat().st_mtime < days * 86_400


def note_request(workspace: Workspace) -> None:
    (workspace.private / ASKED).touch()


def note_retrain(workspace: Workspace) -> None:
    if (workspace.private / ASKED).exists():
        (workspace.private / FINISHED).touch()
        (workspace.private / ASKED).unlink()
