"""Versions of what is stored. A later release converts every earlier one as it reads it, and refuses a later one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lendfolio.errors import InputError, LendfolioError

Content = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """To change a format, add a step that turns what the last one stored into what the new one stores."""

    name: str
    steps: Sequence[Callable[[Content], Content]] = ()  # the first leads from format 1 to 2
    refusal: type[LendfolioError] = InputError

    @property
    def current(self) -> int:
        return len(self.steps) + 1

    def check(self, version: Any, place: object) -> None:
        if not isinstance(version, int) or version < 1:
            raise self.refusal(f"{place} is damaged: it states no {self.name} format. Restore it from a backup.")
        if version > self.current:
            raise self.refusal(
                f"{place} is in {self.name} format {version}, from a later release; this one reads up to "
                f"{self.current}. Upgrade Lendfolio."
            )

    def converted(self, content: Content, version: Any, place: object) -> Content:
        """`content`, which was stored at `place` in that `version`, in the present form."""
        self.check(version, place)
        for step in self.steps[version - 1 :]:
            content = step(content)
        return content
