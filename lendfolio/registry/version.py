from typing import NamedTuple


class Version(NamedTuple):
    number: int
    bundle: str  # its checksum

    def is_same(self, other: "Version") -> bool:
        """A model that is deleted and registered again has a new number, so the checksum counts if it is known."""
        return self.bundle == other.bundle if self.bundle else self.number == other.number
