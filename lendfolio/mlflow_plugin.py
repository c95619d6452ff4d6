"""The scheme `lendfolio:`, for files beside a local registry's database. MLflow finds it as an entry point.

MLflow never changes the address of a version or a run, so an absolute one would break when the workspace moves.
Every `import mlflow` loads this module, which therefore imports nothing slow.
"""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lendfolio.errors import ModelError

ROOT = "lendfolio:/"
BUNDLES, ARTIFACTS = "bundles", "artifacts"


def located(uri: str, registry: Path) -> Path:
    path = (registry / uri.removeprefix(ROOT)).resolve()
    if not any(path.is_relative_to((registry / part).resolve()) for part in (BUNDLES, ARTIFACTS)):
        raise ModelError(f"{uri} is neither a model nor a run's artifact.")
    return path


def repository(artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None) -> Any:
    import mlflow
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    stores = map(urlsplit, filter(None, (tracking_uri, registry_uri, mlflow.get_tracking_uri())))
    folders = [Path(unquote(store.path[1:])).parent for store in stores if store.scheme == "sqlite"]
    for folder in (*folders, Path("registry")):  # a server in front of the database does not say where that is
        if (folder / BUNDLES).is_dir():
            return LocalArtifactRepository(located(artifact_uri, folder).as_uri())
    raise ModelError(f"{artifact_uri} is in a workspace. Use its sqlite:///registry/mlflow.db as the tracking URI.")
