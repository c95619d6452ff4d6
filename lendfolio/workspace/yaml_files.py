"""`params.yaml` and `dvc.yaml`, read as DVC reads them and changed without losing a comment."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from lendfolio.errors import SettingsError
from lendfolio.files import replacing


def read_yaml(path: Path, to_edit: bool = False) -> Any:
    """YAML 1.2, in which a repeated key is an error. What is read `to_edit` keeps its comments and its layout."""
    try:
        return (_editor() if to_edit else YAML(typ="safe")).load(path)
    except (YAMLError, ValueError) as error:
        raise SettingsError(f"{path.name} is not valid YAML. Mend it:\n{error}") from None


def write_yaml(content: Any, path: Path) -> None:
    with replacing(path) as draft:
        _editor().dump(content, draft)


def _editor() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null"))
    return yaml
