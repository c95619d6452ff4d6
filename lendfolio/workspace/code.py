"""Hashes of the source that a stage runs. An installed workspace has no source files for DVC to depend on."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

from lendfolio.files import read_json, write_json

SOURCE = Path(__file__).parents[2]
PACKAGES = ("lendfolio", "tasks")


class Code:
    """Our source as it is on disk now. What each file imports is remembered in `memo`, since parsing is slow."""

    def __init__(self, memo: Path, source: Path = SOURCE) -> None:
        self.memo, self.source = memo, source
        self.modules = {
            ".".join(path.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): path
            for package in PACKAGES
            for path in (source / package).rglob("*.py")
        }
        self._digests = {path: _digest(path) for path in self.modules.values()}
        self._imports = self._remembered_imports()

    def hash_of(self, *modules: str) -> str:
        """Of the modules, all of ours that they import, however late, and the tables and templates beside those."""
        files = {self.modules[name] for name in self.imported_by(modules)}
        packages = {path.parent for path in files if path.parent.parent != self.source}
        tables = {path for package in packages for path in package.glob("[a-z]*/*.*") if path.suffix != ".py"}
        digests = (self._digests.get(path) or _digest(path) for path in sorted(files | tables, key=Path.as_posix))
        return hashlib.sha256("".join(digests).encode()).hexdigest()[:16]

    def imported_by(self, modules: Iterable[str]) -> set[str]:
        pending, found = list(modules), set[str]()
        while pending:
            if (name := pending.pop()) in self.modules and name not in found:
                found.add(name)
                pending += [*self._imports[name], name.rpartition(".")[0]]  # its package is run first
        return found

    def _remembered_imports(self) -> dict[str, list[str]]:
        state = {name: self._digests[path] for name, path in sorted(self.modules.items())}
        with suppress(OSError, ValueError, KeyError):
            if (remembered := read_json(self.memo))["state"] == state:
                return dict(remembered["imports"])
        imports = {name: imports_of(name, path) for name, path in self.modules.items()}
        write_json({"state": state, "imports": imports}, self.memo)
        return imports


def imports_of(module: str, path: Path) -> list[str]:
    """Every name that the file's imports may mean as a module. `from a import b` gives both a and a.b."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    names = []
    for node in _statements(ast.parse(path.read_bytes()).body):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return [name for name in names if name.partition(".")[0] in PACKAGES]


def _statements(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """At any depth, but for those that only a type checker reads."""
    for node in nodes:
        if isinstance(node, ast.If) and ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING"):
            yield from _statements(node.orelse)
        elif not isinstance(node, ast.expr):
            yield node
            yield from _statements(ast.iter_child_nodes(node))


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
