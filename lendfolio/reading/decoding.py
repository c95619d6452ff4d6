"""A file's bytes as UTF-8, a block at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from lendfolio.errors import InputError, SettingsError
from lendfolio.reading import limits
from lendfolio.reading.sheet import quoted

REST_OF_LINE = 2 * limits.LINE_BYTES
REMEDY = "Save it as UTF-8, or set data.encoding (--encoding) to its encoding"
TO_END_OF_LINE = re.compile(rb"[\x80-\xff][^\n]{0,65536}[\x80-\xff]*\n?")


@dataclass
class Decoder:
    """ASCII reads the same in every encoding that ftfy tells apart, so it is asked at the first line that is not.

    UTF-8 is passed on unchecked. A bad byte in it becomes U+FFFD, which is refused in any cell that is read.
    """

    name: str
    encoding: str | None

    def blocks(self, file: IO[bytes], size: int) -> Iterator[bytes]:
        """Each ends with a line, where lines are within the limit."""
        done = 0
        while self._passes_unchanged() and (block := _whole_characters(file, size)):
            if self.encoding is None and not block.isascii():
                self.encoding = self._guess(block)
            if not self._passes_unchanged():
                file.seek(done)
                break
            done += len(block)
            yield block
        if not self._passes_unchanged():
            yield from self._recoded(file, size)

    def check_text(self, head: bytes) -> None:
        start = head[:4096]
        if start.count(0) * 10 > len(start):
            raise InputError(
                f"{self.name} is full of zero bytes: it is not text, or is UTF-16 without a byte-order mark, or "
                f"UTF-32. {REMEDY}: utf-16-le, utf-16-be or utf-32."
            )

    def _passes_unchanged(self) -> bool:
        try:
            return self.encoding is None or codecs.lookup(self.encoding).name in ("utf-8", "utf-8-variants")
        except LookupError:
            raise self._no_encoding() from None

    def _guess(self, block: bytes) -> str:
        import ftfy

        found = TO_END_OF_LINE.search(block)
        assert found
        line = block[max(found.start() - 1, 0) : found.end()]
        try:
            _, encoding = ftfy.guess_bytes(line + bytes(len(line) % 2))  # UTF-16 comes in pairs of bytes
        except UnicodeError:
            raise InputError(f"{self.name} is not text in a known encoding. {REMEDY}.") from None
        if encoding == "macroman":  # which ftfy infers from the line ends alone
            raise InputError(f"{self.name} has an old Mac's line ends and is not UTF-8. {REMEDY}: mac-roman or cp1252.")
        return encoding

    def _recoded(self, file: IO[bytes], size: int) -> Iterator[bytes]:
        try:
            with io.TextIOWrapper(file, self.encoding) as text:
                while characters := text.read(size):
                    yield (characters + text.readline(REST_OF_LINE)).encode()
        except LookupError:
            raise self._no_encoding() from None
        except UnicodeError:
            raise InputError(f"{self.name} is cut off, or is not {self.encoding} throughout. {REMEDY}.") from None

    def _no_encoding(self) -> SettingsError:
        return SettingsError(f"{quoted(self.encoding)} is not an encoding. Name one such as cp1250.")


def _whole_characters(file: IO[bytes], size: int) -> bytes:
    """To the end of a line. JSON and XML may be one long line, which is then cut after an ASCII character."""
    block, rest = file.read(size), bytearray(file.readline(REST_OF_LINE))
    while not rest[-1:].isascii() and len(rest) < 2 * REST_OF_LINE and (byte := file.read(1)):
        rest += byte
    return block + rest
