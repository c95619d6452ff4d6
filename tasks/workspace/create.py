"""Making a workspace."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dulwich import porcelain

from lendfolio.errors import SettingsError
from lendfolio.files import replacing
from tasks.workspace import KINDS, Workspace
from tasks.workspace.params import set_params

TEMPLATE = (".gitignore", ".dvc/config", ".dvc/.gitignore", "params.yaml", "dvc.yaml")
PACKAGE = Path(__file__).parents[1]
AUTHOR = b"Lendfolio <lendfolio@localhost>"


def create(
    folder: Path,
    files: Mapping[str, Sequence[Path]] | None = None,
    mapping: Path | None = None,
    **settings: dict[str, Any],
) -> Workspace:
    """`files` are copied in, by kind. Without any, the workspace runs on the simulated marketplace."""
    workspace = Workspace(folder)
    root = workspace.root
    for name in ("dvc.yaml", "params.yaml", ".dvc/config"):
        if (root / name).exists():
            raise SettingsError(f"{folder} already has a {name}. Add files under data/raw, or choose another folder.")
    for kind in KINDS:
        (workspace.raw / kind).mkdir(parents=True, exist_ok=True)
        for source in dict.fromkeys(path.resolve() for path in (files or {}).get(kind, ())):
            _copy_in(source, workspace.raw / kind)
    if mapping and mapping.resolve() != root / "mapping.yaml":
        shutil.copyfile(mapping, root / "mapping.yaml")

    # A wheel carries the template; a checkout is its own.
    template = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
    (root / ".dvc").mkdir(exist_ok=True)
    for name in TEMPLATE:
        with (root / name).open("ab") as file:
            file.write(b"\n" * bool(file.tell()) + (template / name).read_bytes())
    if any(settings.values()):
        set_params(root / "params.yaml", **settings)
    if not (root / ".git").exists():
        # DVC's experiments need a commit to start from. Dulwich needs no git program.
        with porcelain.init(root) as repository:
            porcelain.add(repository, [root / name for name in TEMPLATE] + list(root.glob("mapping.yaml")))
            porcelain.commit(repository, b"Start a workspace", author=AUTHOR, committer=AUTHOR, sign=False)
    return workspace


def _copy_in(source: Path, folder: Path) -> None:
    """Two files of one name are both kept."""
    if source.is_relative_to(folder):
        return
    target, copy = folder / source.name.lstrip(".~"), 1
    while target.exists():
        copy += 1
        target = folder / f"{copy}-{source.name}"
    with replacing(target) as draft:
        shutil.copyfile(source, draft)
