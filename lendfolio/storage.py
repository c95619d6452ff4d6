"""Models on disk: nested dictionaries as JSON, with arrays in safetensors and tables in Parquet. Never pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy

from lendfolio.errors import ModelError
from lendfolio.files import checksum, read_json, read_parquet, write_json

FORMAT = 1
MANIFEST = "manifest.json"


def store(state: dict[str, Any], folder: Path) -> None:
    """The manifest is written last, so a folder that has one is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, np.ndarray] = {}
    names = ["arrays.safetensors", "state.json"]

    def flatten(value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {key: flatten(item, f"{path}.{key}".lstrip(".")) for key, item in value.items()}
        if isinstance(value, np.ndarray):
            arrays[path] = np.ascontiguousarray(value)
            return {"$array": path}
        if isinstance(value, pl.DataFrame):
            names.append(f"{path}.parquet")
            value.rechunk().write_parquet(folder / names[-1])
            return {"$table": names[-1]}
        return value

    write_json(flatten(state, ""), folder / "state.json")
    (folder / "arrays.safetensors").write_bytes(safetensors.numpy.save(arrays))
    write_json({"format": FORMAT, "sha256": {name: checksum(folder / name) for name in names}}, folder / MANIFEST)


def retrieve(folder: Path) -> dict[str, Any]:
    verify(folder)
    arrays = safetensors.numpy.load_file(folder / "arrays.safetensors")

    def expand(value: dict[str, Any]) -> Any:
        if "$table" in value:
            return read_parquet(folder / Path(value["$table"]).name)
        return arrays[value["$array"]] if "$array" in value else value

    state: dict[str, Any] = json.loads((folder / "state.json").read_bytes(), object_hook=expand)
    return state


def read_card(bundle: Path) -> dict[str, Any]:
    """A stored bundle's model card, without loading its models."""
    card: dict[str, Any] = read_json(bundle / "state.json")["card"]
    return card


def verify(folder: Path) -> str:
    """Check every file against the manifest, and return the checksum that stands for them all."""
    remedy = "Run the pipeline to restore it, or roll back with `lendfolio models rollback`."
    try:
        manifest = read_json(folder / MANIFEST)
        if manifest["format"] > FORMAT:
            raise ModelError(f"The model in {folder} was stored by a later release. Upgrade Lendfolio.")
        for name, expected in manifest["sha256"].items():
            if checksum(folder / name) != expected:
                raise ModelError(f"{folder / name} is damaged: it does not match its checksum. {remedy}")
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"The model in {folder} is incomplete or damaged ({error}). {remedy}") from None
    return checksum(folder / MANIFEST)
