"""MLflow's SQLite database in the registry's own folder. Only MLflow reads or writes it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from lendfolio.files import checksum, read_json, write_json
from lendfolio.registry.version import Version

Aliases = dict[str, Version]


class LocalStore:
    def __init__(self, folder: Path) -> None:
        self.folder, self.database = folder, folder / "mlflow.db"
        # There while the database is being made: one killed halfway through its migrations would never open again.
        self._unfinished = folder / "mlflow.db.unfinished"

    @property
    def exists(self) -> bool:
        return self.database.exists() and not self._unfinished.exists()

    def connect(self) -> Any:
        """MLflow's client. The database is made in place, because Windows cannot rename it while MLflow has it open."""
        from mlflow import MlflowClient

        uri = f"sqlite:///{quote(self.database.as_posix(), safe='/: ')}"
        with FileLock(self.folder / "mlflow.db.lock"):
            if not self.exists:
                self._unfinished.touch()
                for path in self._files():
                    path.unlink()
                MlflowClient(uri, uri).search_registered_models()
                self._unfinished.unlink()
        return MlflowClient(uri, uri)

    def aliases(self, name: str, ask_mlflow: Callable[[], Aliases]) -> Aliases:
        """Remembered for as long as the database is unchanged: importing MLflow takes longer than scoring."""
        if not self.exists:
            return {}
        memo, state = self.folder / "aliases.json", [name, *map(checksum, self._files())]
        with suppress(OSError, ValueError, KeyError):
            if (remembered := read_json(memo))["state"] == state:
                return {alias: Version(*version) for alias, version in remembered["aliases"].items()}
        aliases = ask_mlflow()
        with suppress(OSError):
            write_json({"state": state, "aliases": aliases}, memo)
        return aliases

    def _files(self) -> list[Path]:
        """The database, and SQLite's write-ahead log if it keeps one."""
        return [path for path in (self.database, self.folder / "mlflow.db-wal") if path.exists()]
