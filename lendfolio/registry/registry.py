"""Versions of the model, kept by MLflow."""

import getpass
import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict, cast

from filelock import FileLock

from lendfolio.errors import LendfolioError, ModelError, SettingsError
from lendfolio.files import write_json
from lendfolio.mlflow_plugin import ARTIFACTS, BUNDLES, ROOT, located
from lendfolio.registry import shared_store
from lendfolio.registry.bundles import Bundles
from lendfolio.registry.decisions import CROWNING, Action, Decision, append_decision, read_decisions
from lendfolio.registry.local_store import Aliases, LocalStore
from lendfolio.registry.model_files import make_model
from lendfolio.registry.reissue import created, reissue
from lendfolio.registry.runs import CARD, start_run
from lendfolio.registry.shared_store import asking_mlflow
from lendfolio.registry.succession import lineage, withdrawals
from lendfolio.registry.version import Version
from lendfolio.valuation.bundle_format import read_card

NAME = "lendfolio"
UPLOADED = "bundle"  # where a shared store has the model, among its run's artifacts
IS_MODEL = {"flavor": "pyfunc"}  # a tag that the versions of release 0.1.0 lack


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
    """Models are kept under `folder` by checksum, and MLflow knows no path to it, so the folder can be moved.

    With a `tracking_uri` they are also uploaded, and fetched from there when the folder lacks them.
    """

    def __init__(self, folder: Path, tracking_uri: str | None = None, name: str = NAME) -> None:
        self.folder, self.tracking_uri, self.name = Path(folder).resolve(), tracking_uri, name
        self.log_file = self.folder / "decisions.jsonl"
        self._bundles = Bundles(self.folder / BUNDLES)
        self._local = None if tracking_uri else LocalStore(self.folder)

    def aliased(self, alias: str) -> Version | None:
        return (self._local.aliases(self.name, self._aliases) if self._local else self._aliases()).get(alias)

    def version(self, number: int) -> Version:
        for version in self.versions():
            if version["version"] == number:
                return Version(number, version["bundle"])
        raise SettingsError(f"The registry has no version {number}. See `lendfolio models list`.")

    def versions(self) -> list[VersionInfo]:
        """Oldest first, without any that something else has registered under this name."""
        with asking_mlflow():
            models, versions = self.client.search_registered_models(self._by_name), self._ours(self.client)
        aliases = models[0].aliases if models else {}
        if "champion" in aliases and int(aliases["champion"]) not in {int(it.version) for it in versions}:
            raise ModelError(
                f"MLflow's champion, version {aliases['champion']}, is no Lendfolio model: it has no tag `bundle`. "
                "In MLflow, move that alias to another version, or delete it."
            )
        return [_described(version, aliases) for version in versions]

    def register(self, bundle: Path) -> Version:
        """Registering the same bundle again returns its version."""
        checksum, known = self.keep(bundle), self.versions()
        make_model(place := self._bundles.place(checksum))
        for version in known:
            if version["bundle"] == checksum:
                return Version(version["version"], checksum)
        card = read_card(place)
        tags = {"bundle": checksum, "auc": str(card["validation"]["auc"])} | IS_MODEL
        tags |= {key: str(card.get(key, "")) for key in ("loans", "snapshot_date", "simulated", "data_hash")}
        with asking_mlflow():
            if not self.client.search_registered_models(self._by_name):
                self.client.create_registered_model(self.name)
            run = self._log_run(self.client, place)
            source = f"{ROOT}{BUNDLES}/{place.name}" if self._local else f"runs:/{run}/{UPLOADED}"
            return Version(int(self.client.create_model_version(self.name, source, run, tags).version), checksum)

    def keep(self, bundle: Path) -> str:
        """Copy a bundle into the registry's folder, unless a sound copy is there, and return its checksum."""
        return self._bundles.keep(bundle)

    def path(self, version: Version) -> Path:
        """The version's bundle, verified."""
        if not self._local and version not in self._bundles:
            self._fetch(self.client, version)
        return self._bundles.verified(version)

    def model(self, version: Version) -> Path:
        """The same folder, as `mlflow.pyfunc.load_model` takes it."""
        make_model(place := self.path(version))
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
        with asking_mlflow():
            self.client.set_registered_model_alias(self.name, alias, str(version.number))
        self.aliased(alias)  # so that the next command finds it remembered

    def decisions(self) -> list[Decision]:
        return read_decisions(self.log_file)

    def predecessor(self) -> Version:
        """The champion before this one. Asked again after a rollback, it goes further back."""
        champion, registered = self.aliased("champion"), self._registered()
        for earlier in lineage(self.decisions(), champion) if champion else []:
            for version in filter(earlier.is_same, registered):  # none, if it was deleted
                if version != champion:
                    return version
        raise ModelError("There is no earlier champion to roll back to. Choose one with `lendfolio models promote`.")

    def withdrawn(self) -> list[Version]:
        """Champions that a person replaced by an earlier version, and has not promoted since, deleted or not."""
        registered = self._registered()
        versions = (next(filter(it.is_same, registered), it) for it in withdrawals(self.decisions()))
        return sorted(version for version in versions if version in registered or version in self._bundles)

    @cached_property
    def client(self) -> Any:
        """MLflow's own. What an earlier release registered is first made into MLflow models."""
        import mlflow  # noqa: F401  (it sets its loggers' levels as it is imported)

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        logging.getLogger("alembic").setLevel(logging.ERROR)
        self.folder.mkdir(parents=True, exist_ok=True)
        client = self._local.connect() if self._local else shared_store.connect(str(self.tracking_uri))
        with asking_mlflow(), FileLock(self.folder / "mlflow.db.lock"):
            if self._local:
                last_number = max((decision["version"] for decision in self.decisions()), default=0)
                reissue(client, self.name, last_number, lambda version: self._new_run(client, version))
            for version in self._ours(client):
                # One that is damaged, or in a store that may only be read, must not hold up the others.
                with suppress(LendfolioError, OSError), asking_mlflow():
                    self._complete(client, version)
        return client

    @property
    def _by_name(self) -> str:
        return f"name = '{self.name}'"

    def _ours(self, client: Any) -> list[Any]:
        versions = client.search_model_versions(self._by_name, order_by=["version_number"])
        return [version for version in versions if "bundle" in version.tags]

    def _registered(self) -> list[Version]:
        return [Version(it["version"], it["bundle"]) for it in self.versions()]

    def _aliases(self) -> Aliases:
        return {alias: Version(it["version"], it["bundle"]) for it in self.versions() for alias in it["aliases"]}

    def _complete(self, client: Any, entry: Any) -> None:
        """Give a version the model's files, if it has only the bundle's."""
        version = _version_of(entry)
        if self._local:
            make_model(self._bundles.place(version.bundle))
        elif not IS_MODEL.items() <= entry.tags.items() and entry.source.startswith("runs:/"):
            if version not in self._bundles:
                self._fetch(client, version)
            make_model(place := self._bundles.verified(version))
            self._upload(client, entry.run_id, place)
            for key, value in IS_MODEL.items():
                client.set_model_version_tag(self.name, entry.version, key, value)

    def _new_run(self, client: Any, entry: Any) -> str:
        """With the card, unless the bundle is damaged."""
        try:
            return self._log_run(client, self._bundles.verified(_version_of(entry)))
        except ModelError:
            return str(entry.run_id)

    def _log_run(self, client: Any, place: Path) -> str:
        card, is_server = read_card(place), str(self.tracking_uri).startswith("http")
        location = ROOT + ARTIFACTS if self._local else None if is_server else (self.folder / ARTIFACTS).as_uri()
        run = start_run(client, self.name, location, card)
        if self._local:
            write_json(card, located(run.artifact_uri, self.folder) / CARD)
        else:
            self._upload(client, run.run_id, place)
        client.set_terminated(run.run_id)
        return str(run.run_id)

    def _upload(self, client: Any, run: str, place: Path) -> None:
        client.log_artifacts(run, str(place), UPLOADED)
        client.log_dict(run, read_card(place), CARD)

    def _fetch(self, client: Any, version: Version) -> None:
        with asking_mlflow(), TemporaryDirectory() as scratch:
            if run := next((it.run_id for it in self._ours(client) if it.tags["bundle"] == version.bundle), None):
                self.keep(Path(client.download_artifacts(run, UPLOADED, scratch)))


def _version_of(entry: Any) -> Version:
    """From MLflow's `ModelVersion`."""
    return Version(int(entry.version), entry.tags["bundle"])


def _described(entry: Any, aliases: Mapping[str, str]) -> VersionInfo:
    number = int(entry.version)
    own = sorted(alias for alias, target in aliases.items() if int(target) == number)
    facts = {"version": number, "aliases": own, "created": created(entry), "run": entry.run_id}
    return cast(VersionInfo, facts | {key: value for key, value in entry.tags.items() if key not in facts})
