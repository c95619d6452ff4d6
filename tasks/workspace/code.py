"""Hashes of the source that a stage runs. An installed workspace has no source files for DVC to depend on."""

import hashlib
import re
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).parents[2]
IMPORT = re.compile(rb"^\s*from ((?:lendfolio|tasks)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def code_hash(*modules: str) -> str:
    """Of the modules, all of ours that they import, however late, and the tables and templates beside those."""
    pending, files = list(modules), set[Path]()
    while pending:
        if (path := _file_of(pending.pop())) and path not in files:
            files.add(path)
            for module, names in IMPORT.findall(_content(path)):
                pending += [module.decode(), *(f"{module.decode()}.{n}" for n in re.findall(r"\w+", names.decode()))]
    for package in {path.parent for path in files if path.parent.parent != SOURCE}:
        files |= {path for path in package.glob("[a-z]*/*.*") if path.suffix != ".py"}
    return hashlib.sha256(b"".join(_content(path) for path in sorted(files))).hexdigest()[:16]


@cache
def _file_of(module: str) -> Path | None:
    stem = SOURCE.joinpath(*module.split("."))
    # A file system that ignores case would take the class `Ledger` for ledger.py.
    found = (stem.with_suffix(".py"), stem / "__init__.py") if module.islower() else ()
    return next((path for path in found if path.is_file()), None)


@cache
def _content(path: Path) -> bytes:
    return path.read_bytes().replace(b"\r\n", b"\n")
