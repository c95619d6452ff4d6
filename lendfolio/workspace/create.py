"""Making a workspace."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import chdir
from datetime import date
from pathlib import Path
from typing import Any

from dulwich import porcelain

from lendfolio.errors import SettingsError
from lendfolio.files import replacing
from lendfolio.settings.data import DataSettings
from lendfolio.validation import provide_suites
from lendfolio.workspace import KINDS, Workspace
from lendfolio.workspace.params import set_params
from lendfolio.workspace.template import NAMES, TEMPLATE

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

    (root / ".dvc").mkdir(exist_ok=True)
    for name in NAMES:
        with (root / name).open("ab") as file:
            if file.tell():  # the user's own lines stay
                file.write(b"\n")
            file.write((TEMPLATE / name).read_bytes())
    provide_suites(workspace.gx)
    if any(settings.values()):
        set_params(workspace.params_file, **settings)
    if not (root / ".git").exists():
        # DVC's experiments need a commit to start from. Dulwich needs no git program.
        with porcelain.init(root) as repository:
            others = (
                path for pattern in ("mapping.yaml", "gx/*.*", "gx/expectations/*") for path in root.glob(pattern)
            )
            porcelain.add(repository, [*(root / name for name in NAMES), *others])
            porcelain.commit(repository, b"Start a workspace", author=AUTHOR, committer=AUTHOR, sign=False)
    return workspace


def create_tracked(
    folder: Path, files: Mapping[str, Sequence[Path]], mapping: Path | None, data: DataSettings, as_of: date | None
) -> Workspace:
    """A workspace for the user's own files, which DVC tracks from the start."""
    from lendfolio.workspace.graph import track_raw_files

    history = {"as_of": str(as_of)} if as_of else {}
    workspace = create(
        folder, files, mapping, data=data.model_dump(mode="json", exclude_defaults=True), history=history
    )
    with chdir(workspace.root):
        track_raw_files(workspace)
    return workspace


def demo_workspace(folder: Path) -> Workspace:
    """One that runs on the simulated marketplace. It is made unless it is there."""
    workspace = Workspace(folder) if (folder / "dvc.yaml").exists() else create(folder)
    if workspace.own_files("loans"):
        raise SettingsError(f"{folder} is a workspace with a loan book of its own. Give the demo another folder.")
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
