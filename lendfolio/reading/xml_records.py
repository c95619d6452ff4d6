"""The records of an XML export, one at a time. Entities are refused, never expanded."""

import io
from collections.abc import Collection, Iterator
from functools import cache

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from lendfolio.errors import InputError
from lendfolio.reading.sheet import key


def xml_records(name: str, blocks: Iterator[bytes], known: Collection[str]) -> Iterator[dict[str, str | None]]:
    return iter([])
