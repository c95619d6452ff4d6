"""New sources for the versions of a local registry, under the numbers that they had.

Release 0.1.0 gave each version a source that MLflow cannot open, and MLflow lets no source change. So the registered
model is built again under another name, and then takes the old one's place. A kill at any step loses nothing.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from lendfolio.mlflow_plugin import BUNDLES, ROOT


def created(version: Any) -> str:
    first = f"{datetime.fromtimestamp(version.creation_timestamp / 1000, UTC):%Y-%m-%d %H:%M}"
    return str(version.tags.get("created", first))


def reissue(client: Any, name: str, last_number: int, new_run: Callable[[Any], str]) -> None:
    """No number up to `last_number` is given out again. `new_run` gives the run for an old version."""
    models, draft = {model.name: model for model in client.search_registered_models()}, f"{name}-upgrading"
    if name in models:
        versions = {int(version.version): version for version in client.search_model_versions(f"name = '{name}'")}
        if not any(map(_is_earlier, versions.values())):
            return
        if draft in models:
            client.delete_registered_model(draft)
        client.create_registered_model(draft, models[name].tags, models[name].description)
        for number in range(1, max(last_number, *versions) + 1):
            _copy(client, draft, versions.get(number), new_run)
        for alias, number in models[name].aliases.items():
            client.set_registered_model_alias(draft, alias, number)
        client.delete_registered_model(name)
    elif draft not in models:
        return
    client.rename_registered_model(draft, name)


def _is_earlier(version: Any) -> bool:
    return bool(version.source.startswith(f"{BUNDLES}/"))


def _copy(client: Any, name: str, version: Any, new_run: Callable[[Any], str]) -> None:
    if version is None:  # it was deleted, and MLflow numbers versions in turn
        client.delete_model_version(name, client.create_model_version(name, ROOT).version)
        return
    source, run = (
        (ROOT + version.source, new_run(version)) if _is_earlier(version) else (version.source, version.run_id)
    )
    tags = version.tags | {"created": created(version)}
    client.create_model_version(name, source, run, tags, description=version.description)
