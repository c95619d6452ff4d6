"""Our own log, as progress on the terminal."""

import logging
import sys

LOGGERS = ("lendfolio", "tasks", "flows")


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(self.format(record)), file=sys.stderr, flush=True)


def show_progress(handler: logging.Handler | None = None, level: int = logging.INFO) -> None:
    """Send it to the terminal or to `handler`, and only there. This is for a process that is wholly ours."""
    logging.raiseExceptions = False  # a line that cannot reach Prefect is not worth a traceback
    for logger in map(logging.getLogger, LOGGERS):
        logger.handlers, logger.propagate = [handler or _Terminal()], False
        logger.setLevel(level)


def printable(text: str) -> str:
    """Ids and file names are users' text, and must not drive the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)
