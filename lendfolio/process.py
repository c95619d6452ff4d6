"""Settings of the whole process, which only code that owns the process, or puts them back, may change."""

import gc
import multiprocessing
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


def collect_rarely() -> None:
    """Importing the libraries makes a million lasting objects, and the collector would walk them again and again."""
    gc.set_threshold(50_000, 20, 100)


@contextmanager
def environment(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def die_with_parent() -> None:
    """An orphan would go on writing in a workspace whose lock is free again."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
