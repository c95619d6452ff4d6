"""Export the champion, which all that follows uses."""

from lendfolio.files import copy_folder
from lendfolio.workspace import Workspace
from lendfolio.workspace.models import export_champion, exported_bundle


def run(workspace: Workspace) -> None:
    if not workspace.is_experiment:
        export_champion(workspace)
    elif not exported_bundle(workspace).exists():  # with no record beside it, this is never taken for a champion
        copy_folder(workspace.models / "candidate", exported_bundle(workspace))
