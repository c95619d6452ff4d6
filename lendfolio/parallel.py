"""Splitting work so that the result never depends on how many cores or machines shared it."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

Result = TypeVar("Result")

# Like the built-in `map`. Whatever takes one can be spread over other machines by passing another.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def slices(count: int, most: int) -> list[slice]:
    """Equal slices of at most `most` rows: an even number of them, so that two cores finish together."""
    parts = 1 if count <= most // 4 else 2 * -(-count // (2 * most))
    return [slice(start, stop) for start, stop in pairwise(count * part // parts for part in range(parts + 1))]


def threaded(work: Callable[[Any], Result], parts: list[Any]) -> list[Result]:
    """In order. `work` must not call this itself."""
    return [work(parts[0])] if len(parts) == 1 else list(_pool(os.getpid()).map(work, parts))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
