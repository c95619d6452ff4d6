"""The workspace's registry, and the champion in it."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from lendfolio.errors import ModelError, SettingsError
from lendfolio.files import copy_into, read_json, write_json
from lendfolio.registry import Action, Decision, Registry, Version, VersionInfo
from lendfolio.registry.bundles import files_of
from lendfolio.registry.decisions import ChampionRecord
from lendfolio.registry.succession import successions
from lendfolio.storage import verify
from lendfolio.valuation.bundle_format import read_card
from lendfolio.valuation.card import Card
from lendfolio.workspace import Workspace

if TYPE_CHECKING:
    from lendfolio.valuation.bundle import Bundle


class VersionDetails(TypedDict):
    version: int
    bundle: str
    card: Card
    decisions: list[Decision]


def registry_of(workspace: Workspace) -> Registry:
    settings = workspace.params.registry
    return Registry(workspace.root / "registry", settings.tracking_uri, settings.name)


def exported_bundle(workspace: Workspace) -> Path:
    return workspace.models / "champion" / "bundle"


def exported_record(workspace: Workspace) -> Path:
    return workspace.models / "champion" / "record.json"


def current_champion(workspace: Workspace) -> Version | None:
    """A clone's empty registry is restored from the champion that `dvc pull` brought."""
    registry, record = registry_of(workspace), exported_record(workspace)
    if (champion := registry.aliased("champion")) or not record.exists():
        return champion
    champion, exported = registry.register(exported_bundle(workspace)), read_json(record)
    why = f"The registry had no champion, and DVC had what was version {exported['version']}."
    registry.decide("restored", champion, why, {"decisions": exported["decisions"]}, who="pipeline")
    return champion


def required_champion(workspace: Workspace) -> Version:
    if champion := current_champion(workspace):
        return champion
    if not workspace.decision.exists():
        raise ModelError("There is no champion yet. Run `lendfolio run`, or in a clone `dvc pull`.")
    decision = read_json(workspace.decision)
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


def load_bundle(workspace: Workspace, version: Version) -> "Bundle":
    from lendfolio.valuation.bundle import Bundle

    return Bundle.load(registry_of(workspace).path(version))


def export_champion(workspace: Workspace) -> None:
    """With its record, so that DVC sees when it changes and a clone can restore it."""
    champion, export = required_champion(workspace), exported_bundle(workspace)
    source, exported = mended(workspace, champion), None
    with suppress(ModelError):
        exported = verify(export)
    if exported != champion.bundle:
        exported_record(workspace).unlink(missing_ok=True)
        copy_into(export, source, files_of(source))
    decisions = registry_of(workspace).decisions()
    record = ChampionRecord(version=champion.number, bundle=champion.bundle, decisions=decisions)
    write_json(record, exported_record(workspace))


def versions(workspace: Workspace) -> list[VersionInfo]:
    return _restored_registry(workspace).versions()


def decisions(workspace: Workspace) -> list[Decision]:
    return _restored_registry(workspace).decisions()


def details(workspace: Workspace, number: int | None = None) -> VersionDetails:
    """Of a version; by default, of the champion."""
    registry = _restored_registry(workspace)
    version = required_champion(workspace) if number is None else registry.version(number)
    concerning = [
        decision
        for decision, earlier in successions(registry.decisions())
        if decision["bundle"] == version.bundle or (earlier and earlier.is_same(version))
    ]
    card = read_card(registry.path(version))
    return {"version": version.number, "bundle": version.bundle, "card": card, "decisions": concerning}


def crown(workspace: Workspace, action: Action, number: int | None, why: str) -> Decision:
    """A person's choice of champion: by default the challenger or, for a rollback, the champion before this one."""
    registry = _restored_registry(workspace)
    with workspace.in_turn():
        if number is not None:
            version = registry.version(number)
        elif action == "rolled back":
            version = registry.predecessor()
        elif challenger := registry.aliased("challenger"):
            version = challenger
        elif not registry.aliased("champion") and workspace.decision.exists():  # the only version was deleted
            version = registry.register(workspace.models / "candidate")
        else:
            raise SettingsError("There is no challenger. Name a version from `lendfolio models list`.")
        if version == registry.aliased("champion"):
            raise SettingsError(f"Version {version.number} is the champion already. See `lendfolio models list`.")
        decision = registry.decide(action, version, why)
        export_champion(workspace)
    return decision


def _restored_registry(workspace: Workspace) -> Registry:
    current_champion(workspace)
    return registry_of(workspace)
