"""MLflow's SQLite database in the registry's own folder. Only MLflow reads or writes it."""

import logging
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from lendfolio import __version__
from lendfolio.errors import ModelError
from lendfolio.files import checksum, read_json, replacing, write_json, write_text
from lendfolio.registry.version import Version

log = logging.getLogger(__name__)

Aliases = dict[str, Version]


class LocalStore:
    def __init__(self, folder: Path) -> None:
        self.folder, self.database = folder, folder / "mlflow.db"
        # There while the database is being made: one killed halfway through its migrations would never open again.
        self._unfinished = folder / "mlflow.db.unfinished"
        self._unmigrated = folder / "mlflow.db.unmigrated"  # a copy, there while the database is being upgraded
        self._release = folder / "mlflow.release"  # that last opened it

    @property
    def exists(self) -> bool:
        return self.database.exists() and not self._unfinished.exists()

    def connect(self) -> Any:
        """MLflow's client. The database is made in place, because Windows cannot rename it while MLflow has it open."""
        from mlflow import MlflowClient
        from mlflow import __version__ as mlflow_release

        uri = f"sqlite:///{quote(self.database.as_posix(), safe='/: ')}"
        with FileLock(self.folder / "mlflow.db.lock"):
            if not self.exists:
                self._unfinished.touch()
                for path in self._files():
                    path.unlink()
                MlflowClient(uri, uri).search_registered_models()
                self._unfinished.unlink()
            elif not self._release.exists() or self._release.read_text() != mlflow_release:
                self._migrate(uri)
            else:
                return MlflowClient(uri, uri)
            write_text(mlflow_release, self._release)
        return MlflowClient(uri, uri)

    def _migrate(self, uri: str) -> None:
        """Each release of MLflow opens only its own schema, so the database must follow when MLflow is upgraded."""
        if self._unmigrated.exists():  # the last attempt was killed
            shutil.copyfile(self._unmigrated, self.database)
        with replacing(self._unmigrated) as draft:
            shutil.copyfile(self.database, draft)
        if subprocess.run([sys.executable, "-P", "-m", "mlflow", "db", "upgrade", uri], capture_output=True).returncode:
            self._unmigrated.replace(self.database)
            raise ModelError(
                f"This MLflow cannot open {self.database}. If a later one wrote it, upgrade mlflow-skinny; "
                "otherwise restore it from a backup."
            )
        if checksum(self._unmigrated) == checksum(self.database):
            self._unmigrated.unlink()
        else:
            backup = self._unmigrated.replace(self.folder / "mlflow.db.backup")
            log.warning(f"Upgraded the registry's database for this release of MLflow. The old one is {backup}.")

    def aliases(self, name: str, ask_mlflow: Callable[[], Aliases]) -> Aliases:
        """Remembered for as long as the database is unchanged: importing MLflow takes longer than scoring."""
        if not self.exists:
            return {}
        memo, state = self.folder / "aliases.json", self._state(name)
        with suppress(OSError, ValueError, KeyError):
            if (remembered := read_json(memo))["state"] == state:
                return {alias: Version(*version) for alias, version in remembered["aliases"].items()}
        aliases = ask_mlflow()
        if state != (now := self._state(name)):  # as when connecting has upgraded it
            state, aliases = now, ask_mlflow()
        with suppress(OSError):
            write_json({"state": state, "aliases": aliases}, memo)
        return aliases

    def _state(self, name: str) -> list[str]:
        return [__version__, name, *map(checksum, self._files())]

    def _files(self) -> list[Path]:
        """The database, and SQLite's write-ahead log if it keeps one."""
        return [path for path in (self.database, self.folder / "mlflow.db-wal") if path.exists()]
