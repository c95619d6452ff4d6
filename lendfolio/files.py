"""Reading our own files, and writing them so that a crash leaves the old one whole and a spreadsheet runs nothing."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

FORMULA_START = r"[=+\-@\t\r]"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, and rename it over `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def copy_file(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        shutil.copyfile(source, draft)


def is_copy(source: Path, target: Path) -> bool:
    return target.exists() and checksum(target) == checksum(source)


def copy_folder(source: Path, target: Path) -> None:
    """Replace `target` by a copy of `source`. A crash leaves it whole or absent."""
    copy_into(target, source, [path.name for path in source.iterdir()])


def copy_into(target: Path, source: Path, names: Iterable[str]) -> None:
    """As `copy_folder`, with only those of the named files and folders that `source` has."""
    draft = target.with_name(f".{target.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    for name in names:
        if (source / name).is_dir():
            shutil.copytree(source / name, draft / name, copy_function=shutil.copyfile)
        elif (source / name).exists():
            shutil.copyfile(source / name, draft / name)
    shutil.rmtree(target, ignore_errors=True)
    draft.rename(target)


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_parquet(path: Path, columns: list[str] | None = None) -> pl.DataFrame:
    """Brackets in a folder's name are no pattern."""
    return pl.read_parquet(path, columns=columns, glob=False)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(content: Any, path: Path) -> None:
    write_text(json.dumps(content, indent=2, default=str) + "\n", path)


def write_parquet(table: pl.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        # With a fixed size of row group, the bytes do not depend on how the table was put together.
        table.write_parquet(draft, compression="lz4", row_group_size=100_000)


def write_csv(table: pl.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        defused(table).write_csv(draft)


def defused(table: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return table.with_columns(pl.col(pl.String).str.replace(f"^('*{FORMULA_START})", "'$1"))


def restored(text: pl.Expr) -> pl.Expr:
    """Undo `defused`, so that an id survives a trip through one of our own files."""
    return text.str.replace(f"^'('*{FORMULA_START})", "$1")
