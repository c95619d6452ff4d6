"""The log of who decided what about a model, when and why. It is only ever appended to."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypedDict

Action = Literal["promoted", "rejected", "awaiting approval", "rolled back", "restored", "kept"]
CROWNING: tuple[Action, ...] = ("promoted", "rolled back", "restored")


class Decision(TypedDict):
    when: str
    who: str
    action: Action
    version: int
    bundle: str
    previous: int | None  # the champion at the time
    why: str
    evidence: Mapping[str, object] | None


class ChampionRecord(TypedDict):
    """What travels with an exported champion."""

    version: int
    bundle: str
    decisions: list[Decision]


def append_decision(decision: Decision, log: Path) -> None:
    with log.open("a", encoding="utf-8") as file:
        if file.tell() and not log.read_bytes().endswith(b"\n"):
            file.write("\n")  # ends a line that a crash has torn
        file.write(json.dumps(decision) + "\n")
        file.flush()
        os.fsync(file.fileno())


def read_decisions(log: Path) -> list[Decision]:
    decisions = []
    for line in log.read_bytes().splitlines() if log.exists() else []:
        with suppress(ValueError):  # a line cut short by a crash or a full disk
            decisions.append(json.loads(line))
    return decisions
