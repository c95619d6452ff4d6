"""The days that a date in a condition stands for."""

import calendar
import re
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from lendfolio.loans.selection.values import ConditionError, quoted

DAYS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y")


class Period(NamedTuple):
    first: date
    last: date


def period(written: str) -> Period:
    """A day, a month or a year."""
    words = re.sub(r"[-/.,\s]+", " ", re.sub(r"[ T]00:00(:00)?$", "", written)).strip()
    words = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", words)
    if re.fullmatch(r"(19|20)\d\d", words):
        return Period(date(int(words), 1, 1), date(int(words), 12, 31))
    if months := _readings(words, MONTHS):
        first = months[0]
        return Period(first, first.replace(day=calendar.monthrange(first.year, first.month)[1]))
    match _readings(words, DAYS):
        case [day]:
            return Period(day, day)
        case [one, other]:
            raise ConditionError(f"{quoted(written)} can be read in two ways. Write '{one}' or '{other}'.")
    raise ConditionError(f"{quoted(written)} is not a date. Write it like '2017-12-15'.")


def day(written: str) -> date:
    first, last = period(written)
    if first != last:
        raise ConditionError(f"{quoted(written)} is more than a day. Write one, such as '{first}'.")
    return first


def _readings(words: str, layouts: tuple[str, ...]) -> list[date]:
    found = set()
    for layout in layouts:
        with suppress(ValueError):
            found.add(datetime.strptime(words, layout).date())
    return sorted(reading for reading in found if reading.year >= 1900)
