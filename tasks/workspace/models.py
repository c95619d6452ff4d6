"""The workspace's registry, and the champion in it."""

from contextlib import suppress
from pathlib import Path

from lendfolio.errors import ModelError
from lendfolio.files import read_json
from lendfolio.registry import Registry, Version
from lendfolio.storage import verify
from tasks.workspace import Workspace


def registry_of(workspace: Workspace) -> Registry:
    settings = workspace.params.registry
    return Registry(workspace.root / "registry", settings.tracking_uri, settings.name)


def exported_bundle(workspace: Workspace) -> Path:
    return workspace.models / "champion" / "bundle"


def current_champion(workspace: Workspace) -> Version | None:
    """A clone's empty registry is restored from the champion that `dvc pull` brought."""
    registry, record = registry_of(workspace), workspace.models / "champion" / "record.json"
    if (champion := registry.aliased("champion")) or not record.exists():
        return champion
    champion, exported = registry.register(exported_bundle(workspace)), read_json(record)
    why = f"The registry had no champion, and DVC had what was version {exported['version']}."
    registry.decide("restored", champion, why, {"decisions": exported["decisions"]}, who="pipeline")
    return champion


def required_champion(workspace: Workspace) -> Version:
    if champion := current_champion(workspace):
        return champion
    if not (path := workspace.models / "decision.json").exists():
        raise ModelError("There is no champion yet. Run `lendfolio run`, or in a clone `dvc pull`.")
    decision = read_json(path)
    raise ModelError(
        f"There is no champion. Version {decision['version']} is {decision['action']}: {decision['why']} "
        f"Look at it with `lendfolio models show {decision['version']}`; `lendfolio models promote` puts it to use."
    )


def mended(workspace: Workspace, version: Version) -> Path:
    """The version's bundle. If it is damaged, a sound copy that the pipeline still has takes its place."""
    registry = registry_of(workspace)
    for copy in (exported_bundle(workspace), workspace.models / "candidate"):
        with suppress(ModelError):
            if verify(copy) == version.bundle:
                registry.keep(copy)
    return registry.path(version)
