"""The files that a new workspace starts with."""

from pathlib import Path

NAMES = (".gitignore", ".dvc/config", ".dvc/.gitignore", "params.yaml", "dvc.yaml")

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them; a checkout is its own template.
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent
