"""Versions of the model, kept by MLflow."""

import getpass
import logging
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict, cast

from lendfolio.errors import ModelError, SettingsError
from lendfolio.files import copy_folder
from lendfolio.registry.decisions import CROWNING, Action, Decision, append_decision, read_decisions
from lendfolio.registry.local_store import Aliases, LocalStore
from lendfolio.registry.version import Version
from lendfolio.storage import verify
from lendfolio.valuation.bundle_format import read_card
from lendfolio.valuation.card import Card

NAME = "lendfolio"


class VersionInfo(TypedDict):
    version: int
    aliases: list[str]
    created: str
    run: str
    # MLflow's tags, which are text.
    bundle: str
    auc: str
    loans: str
    snapshot_date: str
    simulated: str
    data_hash: str


class Registry:
    """Bundles are kept under `folder` by checksum, never by a path in MLflow, so the folder can be moved.

    With a `tracking_uri` they are also uploaded, and fetched from there when the folder lacks them.
    """

    def __init__(self, folder: Path, tracking_uri: str | None = None, name: str = NAME) -> None:
        self.folder, self.tracking_uri, self.name = Path(folder).resolve(), tracking_uri, name
        self.log_file = self.folder / "decisions.jsonl"
        self._local = None if tracking_uri else LocalStore(self.folder)

    def aliased(self, alias: str) -> Version | None:
        return (self._local.aliases(self.name, self._aliases) if self._local else self._aliases()).get(alias)

    def version(self, number: int) -> Version:
        for version in self.versions():
            if version["version"] == number:
                return Version(number, version["bundle"])
        raise SettingsError(f"The registry has no version {number}. See `lendfolio models list`.")

    def versions(self) -> list[VersionInfo]:
        """Oldest first."""
        models = self.client.search_registered_models(f"name = '{self.name}'")
        aliases = models[0].aliases if models else {}
        versions = [
            {
                "version": int(version.version),
                "aliases": sorted(alias for alias, number in aliases.items() if int(number) == int(version.version)),
                "created": f"{datetime.fromtimestamp(version.creation_timestamp / 1000, UTC):%Y-%m-%d %H:%M}",
                "run": version.run_id,
                **version.tags,
            }
            for version in self.client.search_model_versions(f"name = '{self.name}'", order_by=["version_number"])
        ]
        return cast(list[VersionInfo], versions)

    def register(self, bundle: Path) -> Version:
        """Registering the same bundle again returns its version."""
        checksum = self.keep(bundle)
        known = self.versions()
        for version in known:
            if version["bundle"] == checksum:
                return Version(version["version"], checksum)
        if not self.client.search_registered_models(f"name = '{self.name}'"):
            self.client.create_registered_model(self.name)
        card = read_card(bundle)
        run = self._log_run(card, bundle)
        tags: dict[str, object] = {"bundle": checksum, "auc": card["validation"]["auc"]}
        tags |= {key: card.get(key, "") for key in ("loans", "snapshot_date", "simulated", "data_hash")}
        source = (
            f"runs:/{run}/bundle" if self.tracking_uri else self._place(checksum).relative_to(self.folder).as_posix()
        )
        created = self.client.create_model_version(self.name, source, run, {k: str(v) for k, v in tags.items()})
        return Version(int(created.version), checksum)

    def keep(self, bundle: Path) -> str:
        """Copy a bundle into the registry's folder, unless a sound copy is there, and return its checksum."""
        checksum = verify(bundle)
        try:
            verify(self._place(checksum))
        except ModelError:
            copy_folder(bundle, self._place(checksum))
        return checksum

    def path(self, version: Version) -> Path:
        """The version's bundle, verified."""
        place = self._place(version.bundle)
        if self.tracking_uri and not place.exists():
            run = next(known["run"] for known in self.versions() if known["bundle"] == version.bundle)
            download = self.folder / "download"
            download.mkdir(parents=True, exist_ok=True)
            self.keep(Path(self.client.download_artifacts(run, "bundle", str(download))))
            shutil.rmtree(download)
        if verify(place) != version.bundle:
            raise ModelError(f"{place} does not match the checksum of version {version.number}. Roll back or retrain.")
        return place

    def decide(
        self,
        action: Action,
        version: Version,
        why: str,
        evidence: Mapping[str, object] | None = None,
        who: str | None = None,
    ) -> Decision:
        """Log a decision, and make the version champion if the action calls for it."""
        previous = self.aliased("champion")
        decision = Decision(
            when=f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC",
            who=who or getpass.getuser(),
            action=action,
            version=version.number,
            bundle=version.bundle,
            previous=previous.number if previous else None,
            why=why,
            evidence=evidence,
        )
        if action in CROWNING:
            self.path(version)
        append_decision(decision, self.log_file)  # first, so that no alias ever moves without a record
        if action in CROWNING:
            self.set_alias("champion", version)
        return decision

    def set_alias(self, alias: str, version: Version) -> None:
        self.client.set_registered_model_alias(self.name, alias, str(version.number))
        self.aliased(alias)  # so that the next command finds it remembered

    def decisions(self) -> list[Decision]:
        return read_decisions(self.log_file)

    def predecessor(self) -> Version:
        """The champion before this one. Asked again after a rollback, it goes further back."""
        champion = self.aliased("champion")
        for decision in reversed(self.decisions()):
            is_rise = champion and decision["action"] == "promoted" and decision["version"] == champion.number
            if is_rise and decision["previous"] and decision["previous"] != decision["version"]:
                return self.version(decision["previous"])
        raise ModelError("There is no earlier champion to roll back to. Choose one with `lendfolio models promote`.")

    def withdrawn(self) -> list[Version]:
        """Champions that a person replaced by an earlier version, and has not promoted since."""
        numbers = set()
        for decision in self.decisions():
            if decision["action"] == "rolled back" and decision["previous"]:
                numbers.add(decision["previous"])
            if decision["action"] in CROWNING:
                numbers.discard(decision["version"])
        return [self.version(number) for number in sorted(numbers)]

    @cached_property
    def client(self) -> Any:
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        logging.getLogger("alembic").setLevel(logging.ERROR)
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._local:
            return self._local.connect()
        try:
            return MlflowClient(self.tracking_uri, self.tracking_uri)
        except ImportError as error:
            raise SettingsError(f"registry.tracking_uri needs a database driver ({error}). Install it.") from None

    def _aliases(self) -> Aliases:
        return {alias: Version(it["version"], it["bundle"]) for it in self.versions() for alias in it["aliases"]}

    def _log_run(self, card: Card, bundle: Path) -> str:
        experiment = self.client.get_experiment_by_name(self.name)
        is_server = str(self.tracking_uri).startswith("http")  # which has a store of its own for files
        location = None if is_server else (self.folder / "artifacts").as_uri()
        experiment_id = experiment.experiment_id if experiment else self.client.create_experiment(self.name, location)
        run: str = self.client.create_run(experiment_id).info.run_id
        for section, settings in card.get("settings", {}).items():
            for key, value in settings.items():
                self.client.log_param(run, f"{section}.{key}", value)
        for name in ("auc", "ks", "brier", "log_loss"):
            self.client.log_metric(run, name, card["validation"][name])
        if self.tracking_uri:
            self.client.log_artifacts(run, str(bundle), "bundle")
        self.client.set_terminated(run)
        return run

    def _place(self, checksum: str) -> Path:
        return self.folder / "bundles" / checksum[:16]
