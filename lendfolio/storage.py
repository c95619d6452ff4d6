"""Models on disk: nested dictionaries as JSON, with arrays in safetensors and tables in Parquet. Never pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy

from lendfolio.errors import ModelError
from lendfolio.files import checksum, read_json, read_parquet, write_json
from lendfolio.formats import Format

PLAIN = Format("storage", refusal=ModelError)  # for what is derived again by each release
MANIFEST = "manifest.json"


def store(state: dict[str, Any], folder: Path, form: Format = PLAIN) -> None:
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
    write_json({"format": form.current, "sha256": {name: checksum(folder / name) for name in names}}, folder / MANIFEST)


def retrieve(folder: Path, form: Format = PLAIN) -> dict[str, Any]:
    """In the present form, whichever release stored it."""
    verify(folder)
    arrays = safetensors.numpy.load_file(folder / "arrays.safetensors")

    def expand(value: dict[str, Any]) -> Any:
        if "$table" in value:
            return read_parquet(folder / Path(value["$table"]).name)
        return arrays[value["$array"]] if "$array" in value else value

    state = json.loads((folder / "state.json").read_bytes(), object_hook=expand)
    return form.converted(state, format_of(folder), folder)


def format_of(folder: Path) -> Any:
    return read_json(folder / MANIFEST).get("format")


def verify(folder: Path) -> str:
    """Check every file against the manifest, and return the checksum that stands for them all."""
    remedy = "Run the pipeline to restore it, or roll back with `lendfolio models rollback`."
    try:
        manifest = read_json(folder / MANIFEST)
        for name, expected in manifest["sha256"].items():
            if checksum(folder / name) != expected:
                raise ModelError(f"{folder / name} is damaged: it does not match its checksum. {remedy}")
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"The model in {folder} is incomplete or damaged ({error}). {remedy}") from None
    return checksum(folder / MANIFEST)
