"""The records in JSON: a list of them, an object that holds such a list, one to a line, or a single one."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from lendfolio.errors import InputError
from lendfolio.reading import limits
from lendfolio.reading.sheet import Sheet, frame_of, header_score, in_memory, key

FEWEST_FIELDS = 3  # an amount, a term and a rate; a server's error message has fewer


def json_sheet(name: str, content: bytes | bytearray, known: Collection[str]) -> Sheet:
    with limits.intact(name, ValueError, RecursionError):
        text = content.decode().strip()
        decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
        document, end = decoder.raw_decode(text)
        if end < len(text):
            document = [decoder.decode(line) for line in text.split("\n") if line.strip()]
    envelope = {key(field): value for field, value in document.items()} if isinstance(document, dict) else {}
    records = _records_in(document, envelope, known) if envelope else document
    if not _are_records(records):
        raise InputError(f"{name} is JSON, but holds no list of records. Give the platform's whole reply.")
    header = list({field: None for record in records for field in record})
    limits.check_columns(name, len(header))
    return replace(in_memory(name, header, frame_of(records, header), 1), taken_on=envelope.get("asofdate"))


def _records_in(document: dict[str, Any], envelope: dict[str, Any], known: Collection[str]) -> Any:
    """A loan may hold a list of its own, such as its payments, so the known names tell which is the record."""

    def known_names(record: dict[str, Any]) -> int:
        return header_score(list(record), known)[0]

    if isinstance(loans := envelope.get("loans"), list | dict):
        return [loans] if isinstance(loans, dict) else loans
    longest = max(filter(_are_records, document.values()), key=len, default=None)
    if known_names(document) > (known_names(longest[0]) if longest else 0):
        is_record = longest is None or known_names(document) >= FEWEST_FIELDS
    else:
        is_record = longest is None and len(document) >= FEWEST_FIELDS and "asofdate" not in envelope
    if is_record:
        return [document]
    return [] if longest is None and "asofdate" in envelope else longest


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(record, dict) for record in value)
