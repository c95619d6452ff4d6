"""A three-way merge of YAML: what changed between two releases of a file is done to the user's copy of the earlier."""

from dataclasses import dataclass, field
from typing import Any

from lendfolio.errors import SettingsError

Keys = tuple[str, ...]


@dataclass
class Merge:
    """Whatever the user added or changed stays. Merging into the result again changes nothing."""

    file: str
    keeps_values: bool = False  # a value that the user left at an old default stays too
    changed: list[Keys] = field(default_factory=list)

    def into(self, own: Any, released: Any, present: Any, place: Keys = ()) -> None:
        """The three are groups of keys. `own` and `present` must have been read with their comments."""
        for key in [key for key in released if key not in present and key in own]:
            if self.keeps_values or own[key] == released[key]:
                del own[key]
                self.changed.append((*place, key))
        for key in present:
            if key not in released:
                self._add(own, present, key, place)
            elif key in own and present[key] != released[key]:
                self._change(own, released[key], present[key], key, place)

    def _add(self, own: Any, present: Any, key: str, place: Keys) -> None:
        if key not in own:
            names = list(present)
            before = [name for name in names[: names.index(key)] if name in own]
            own.insert(list(own).index(before[-1]) + 1 if before else 0, key, present[key])
            if key in present.ca.items:
                own.ca.items[key] = present.ca.items[key]
            self.changed.append((*place, key))
        elif isinstance(present[key], dict):
            # The user has a key of that name already: a stage of their own cannot share it with ours.
            if not isinstance(own[key], dict) or own[key].get("cmd") != present[key].get("cmd"):
                name = ".".join((*place, key))
                raise SettingsError(f"The upgrade needs {name} in {self.file}, and you have one. Rename or remove it.")
            self.into(own[key], {}, present[key], (*place, key))

    def _change(self, own: Any, old: Any, new: Any, key: str, place: Keys) -> None:
        if all(isinstance(value, dict) for value in (own[key], old, new)):
            self.into(own[key], old, new, (*place, key))
        elif self.keeps_values:
            return
        elif all(isinstance(value, list) for value in (own[key], old, new)):
            dropped = [item for item in own[key] if item in old and item not in new]
            added = [item for item in new if item not in old and item not in own[key]]
            for item in dropped:
                own[key].remove(item)
            own[key].extend(added)
            if dropped or added:
                self.changed.append((*place, key))
        elif own[key] == old:
            own[key] = new
            self.changed.append((*place, key))
