"""The registry's own copies of the bundles, each in a folder named by its checksum."""

from collections.abc import Iterable
from pathlib import Path

from lendfolio.errors import ModelError
from lendfolio.files import copy_file, read_json
from lendfolio.registry.version import Version
from lendfolio.storage import MANIFEST, verify


class Bundles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, version: Version) -> bool:
        return (self.place(version.bundle) / MANIFEST).exists()

    def place(self, checksum: str) -> Path:
        return self.folder / checksum[:16]

    def keep(self, bundle: Path) -> str:
        """Copy a bundle here, unless a sound copy is here already, and return its checksum."""
        checksum = verify(bundle)
        try:
            verify(self.place(checksum))
        except ModelError:
            copy_files(bundle, self.place(checksum), files_of(bundle))
        return checksum

    def verified(self, version: Version) -> Path:
        if verify(place := self.place(version.bundle)) != version.bundle:
            raise ModelError(f"{place} does not match the checksum of version {version.number}. Roll back or retrain.")
        return place


def files_of(bundle: Path) -> list[str]:
    """A bundle's own, with the manifest last. Its folder may also hold MLflow's."""
    return [*read_json(bundle / MANIFEST)["sha256"], MANIFEST]


def copy_files(source: Path, target: Path, names: Iterable[str]) -> None:
    """Each whole and in turn, so that the last one shows that all are there."""
    for name in names:
        copy_file(source / name, target / name)
