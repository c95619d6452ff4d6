"""The model registry: MLflow's versions and aliases, the bundles that they name, and a log of every decision."""

import getpass
import json
import logging
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from lendfolio.errors import ModelError, SettingsError
from lendfolio.files import copy_folder, replacing
from lendfolio.storage import read_card, verify

NAME = "lendfolio"
FIGURES = ("auc", "ks", "brier", "log_loss")
CROWNING = ("promoted", "rolled back", "restored")
ALIAS_QUERY = """
    SELECT version, value FROM registered_model_aliases JOIN model_version_tags USING (name, version)
    WHERE name = ? AND alias = ? AND key = 'bundle'
"""


class Version(NamedTuple):
    number: int
    bundle: str  # its checksum


class Registry:
    """Bundles are kept under `folder` by checksum, never by a path in MLflow, so the folder can be moved.

    With a `tracking_uri` they are also uploaded, and fetched from there when the folder lacks them.
    """

    def __init__(self, folder: Path, tracking_uri: str | None = None, name: str = NAME) -> None:
        self.folder, self.tracking_uri, self.name = Path(folder).resolve(), tracking_uri, name
        self.database, self.log_file = self.folder / "mlflow.db", self.folder / "decisions.jsonl"

    def aliased(self, alias: str) -> Version | None:
        if self.tracking_uri:
            models = self.client.search_registered_models(f"name = '{self.name}'")
            return self.version(int(models[0].aliases[alias])) if models and alias in models[0].aliases else None
        if not self.database.exists():
            return None
        # Scoring needs only this one row, and importing MLflow would take longer than the scoring.
        with closing(sqlite3.connect(self.database, timeout=30)) as database:
            row = database.execute(ALIAS_QUERY, (self.name, alias)).fetchone()
        return row and Version(*row)

    def version(self, number: int) -> Version:
        for version in self.versions():
            if version["version"] == number:
                return Version(number, version["bundle"])
        raise SettingsError(f"The registry has no version {number}. See `lendfolio models list`.")

    def versions(self) -> list[dict[str, Any]]:
        """Oldest first."""
        models = self.client.search_registered_models(f"name = '{self.name}'")
        aliases = models[0].aliases if models else {}
        return [
            {
                "version": int(version.version),
                "aliases": sorted(alias for alias, number in aliases.items() if int(number) == int(version.version)),
                "created": f"{datetime.fromtimestamp(version.creation_timestamp / 1000, UTC):%Y-%m-%d %H:%M}",
                "run": version.run_id,
                **version.tags,
            }
            for version in self.client.search_model_versions(f"name = '{self.name}'", order_by=["version_number"])
        ]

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
        tags = {"bundle": checksum, "auc": card["validation"]["auc"]}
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
        self, action: str, version: Version, why: str, evidence: Any = None, who: str | None = None
    ) -> dict[str, Any]:
        """Log a decision, and make the version champion if the action calls for it."""
        previous = self.aliased("champion")
        decision = {
            "when": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC",
            "who": who or getpass.getuser(),
            "action": action,
            "version": version.number,
            "bundle": version.bundle,
            "previous": previous and previous.number,
            "why": why,
            "evidence": evidence,
        }
        crowns = action in CROWNING
        if crowns:
            self.path(version)
        # The log comes first, so that no alias ever moves without a record. The leading newline ends a torn line.
        with self.log_file.open("a", encoding="utf-8") as log:
            is_torn = log.tell() and not self.log_file.read_bytes().endswith(b"\n")
            log.write(("\n" if is_torn else "") + json.dumps(decision) + "\n")
            log.flush()
            os.fsync(log.fileno())
        if crowns:
            self.set_alias("champion", version)
        return decision

    def set_alias(self, alias: str, version: Version) -> None:
        self.client.set_registered_model_alias(self.name, alias, str(version.number))

    def decisions(self) -> list[dict[str, Any]]:
        decisions = []
        for line in self.log_file.read_bytes().splitlines() if self.log_file.exists() else []:
            with suppress(ValueError):  # a line cut short by a crash or a full disk
                decisions.append(json.loads(line))
        return decisions

    def predecessor(self) -> Version:
        """The champion before this one. Asked again after a rollback, it goes further back."""
        champion = self.aliased("champion")
        for decision in reversed(self.decisions()):
            is_rise = champion and decision["action"] == "promoted" and decision["version"] == champion.number
            if is_rise and decision["previous"] not in (None, decision["version"]):
                return self.version(decision["previous"])
        raise ModelError("There is no earlier champion to roll back to. Choose one with `lendfolio models promote`.")

    def withdrawn(self) -> list[Version]:
        """Champions that a person replaced by an earlier version, and has not promoted since."""
        numbers = set()
        for decision in self.decisions():
            if decision["action"] == "rolled back":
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
        if not self.tracking_uri and not self.database.exists():
            # A database killed halfway through its migrations would never open again.
            with replacing(self.database) as draft:
                _create_database(draft)
        uri = self.tracking_uri or _sqlite_uri(self.database)
        try:
            return MlflowClient(uri, uri)
        except ImportError as error:
            raise SettingsError(f"registry.tracking_uri needs a database driver ({error}). Install it.") from None

    def _log_run(self, card: dict[str, Any], bundle: Path) -> str:
        experiment = self.client.get_experiment_by_name(self.name)
        is_server = str(self.tracking_uri).startswith("http")  # which has a store of its own for files
        location = None if is_server else (self.folder / "artifacts").as_uri()
        experiment_id = experiment.experiment_id if experiment else self.client.create_experiment(self.name, location)
        run: str = self.client.create_run(experiment_id).info.run_id
        for section, settings in card.get("settings", {}).items():
            for key, value in settings.items():
                self.client.log_param(run, f"{section}.{key}", value)
        for name in FIGURES:
            self.client.log_metric(run, name, card["validation"][name])
        if self.tracking_uri:
            self.client.log_artifacts(run, str(bundle), "bundle")
        self.client.set_terminated(run)
        return run

    def _place(self, checksum: str) -> Path:
        return self.folder / "bundles" / checksum[:16]


def _sqlite_uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/: ')}"


def _create_database(path: Path) -> None:
    from mlflow import MlflowClient

    MlflowClient(_sqlite_uri(path), _sqlite_uri(path)).search_registered_models()
