"""Finding a workspace, and making sure that this release can work in it."""

from pathlib import Path

from lendfolio.errors import SettingsError
from lendfolio.workspace.folder import Workspace
from lendfolio.workspace.params import WORKSPACE, checked_params
from lendfolio.workspace.yaml_files import read_yaml


def open_workspace(start: Path | str | None = None, is_under_dvc: bool = False) -> Workspace:
    """The one that holds `start`, by default the current folder. It is upgraded if an earlier release made it."""
    workspace = find_workspace(start)
    content = read_yaml(workspace.params_file)
    if isinstance(content, dict) and content.get("format") in range(1, WORKSPACE.current):
        from lendfolio.workspace.upgrade import upgrade

        if upgrade(workspace).changed_the_order_of_work and is_under_dvc:
            raise SettingsError("The upgrade has changed dvc.yaml, which DVC had read already. Run the command again.")
        content = read_yaml(workspace.params_file)
    workspace.params = checked_params(content)  # a bad one is named before any work starts
    return workspace


def find_workspace(start: Path | str | None = None) -> Workspace:
    """Its paths can be used even when its settings cannot be read."""
    start = Path(start or Path.cwd()).resolve()
    for folder in (start, *start.parents):
        if (folder / "dvc.yaml").is_file() and (folder / "params.yaml").is_file():
            return Workspace(folder)
    raise SettingsError(f"{start} is not in a workspace. Go into one, or make one with `lendfolio init`.")
