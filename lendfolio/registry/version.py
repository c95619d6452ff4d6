from typing import NamedTuple


class Version(NamedTuple):
    number: int
    bundle: str  # its checksum
