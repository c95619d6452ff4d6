"""Our stages, as `dvc.yaml` declares them. The command `lendfolio stage NAME` stands for the module `tasks.NAME`."""

from importlib import import_module
from importlib.util import find_spec

from pydantic import ConfigDict, ValidationError

from lendfolio.checked import Settings, faults_of
from lendfolio.errors import SettingsError
from lendfolio.workspace.folder import Workspace
from lendfolio.workspace.yaml_files import read_yaml


class Stage(Settings):
    """What a stage's `meta` tells Lendfolio. Other keys there are the user's."""

    model_config = ConfigDict(extra="ignore")

    trains: bool = False  # so it is left out of a run that only uses the champion
    watches: tuple[str, ...] = ()  # patterns of files that it reads and DVC cannot track, because they may be absent
    takes_request: bool = False  # it follows the options of one run


def command_of(name: str) -> str:
    return f"lendfolio stage {name}"


def module_of(name: str) -> str:
    return f"tasks.{name}"


def declared_stages(workspace: Workspace) -> dict[str, Stage]:
    """In the order of the file, without those that the user has added."""
    stages = {}
    for name, stage in read_yaml(workspace.graph_file)["stages"].items():
        if stage.get("cmd") == command_of(name):
            try:
                stages[name] = Stage.model_validate(stage.get("meta") or {})
            except ValidationError as error:
                raise SettingsError(
                    f"Mend the meta of {name} in dvc.yaml: {' '.join(faults_of(error, Stage))}"
                ) from None
    return stages


def run_stage(name: str, workspace: Workspace) -> None:
    """Here and now. Stages plug in by name, so that nothing lists them but `dvc.yaml`."""
    if not name.isidentifier() or not find_spec(module_of(name)):
        raise SettingsError(f"Lendfolio has no stage {name!r}. See dvc.yaml for those that it has.")
    import_module(module_of(name)).run(workspace)
