"""Timing and memory of one step, and the row that puts it beside its peer."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil


@dataclass
class Timing:
    seconds: float
    megabytes: float  # the peak, above what was in use at the start, child processes included
    result: Any


@dataclass
class Row:
    step: str
    size: str
    ours: Timing
    peer_name: str = ""
    peer: Timing | None = None
    quality: str = ""  # measured, for both sides

    def markdown(self) -> str:
        cells = [self.step, self.size, _cost(self.ours), self.peer_name, "", "", self.quality]
        if self.peer:
            cells[4:6] = _cost(self.peer), f"{self.peer.seconds / self.ours.seconds:,.1f}×"
        return "| " + " | ".join(cells) + " |"


HEADER = "| Step | Size | Lendfolio | Peer | Peer's cost | Speed-up | Quality |\n|---|---|---|---|---|---|---|"


def timed(step: Callable[[], Any], repeats: int = 1) -> Timing:
    """The best of `repeats` runs."""
    start_memory = peak = _memory()
    done = threading.Event()

    def watch() -> None:
        nonlocal peak
        pause = 0.1
        while not done.wait(pause):
            spent = time.thread_time()
            peak = max(peak, _memory())
            pause = max(0.1, 50 * (time.thread_time() - spent))  # looking must not slow down what it looks at

    watcher = threading.Thread(target=watch)
    watcher.start()
    best = float("inf")
    try:
        for _ in range(repeats):
            start = time.perf_counter()
            result = step()
            best = min(best, time.perf_counter() - start)
    finally:
        done.set()
        watcher.join()
    return Timing(best, (max(peak, _memory()) - start_memory) / 1e6, result)


def _memory() -> int:
    total, me = 0, psutil.Process()
    for process in [me, *me.children(recursive=True)]:
        with suppress(psutil.Error):
            # Forked processes share pages, which their resident sizes would count several times.
            usage = process.memory_info() if process is me else process.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total


def _cost(timing: Timing) -> str:
    return f"{timing.seconds:.3g} s, {timing.megabytes:,.0f} MB"
