"""What a column of dates shows as a whole, and dates in a form that a mapping states."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, timedelta

from lendfolio.errors import InputError, SettingsError
from lendfolio.reading import spelling
from lendfolio.reading.sheet import quoted
from lendfolio.settings.data import DateOrder

BARE_NUMBER = re.compile(r"-?\d+(\.\d+)?")
BARE_YEAR = re.compile(r"(19|20)\d\d(\.0+)?")
STORED_DATE = re.compile(r"\d{4}-\d\d-\d\d( .*)?")  # as a workbook or Parquet gives it, whatever it showed
YYMMDD = re.compile(r"\d\d?(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
EXAMPLE = datetime(2024, 11, 23)
# Most dates of a column lie after these years. Days since 1960, taken for a spreadsheet's, lie before them.
EARLIEST_LOAN_YEAR, EARLIEST_CREDIT_YEAR = 1980, 1965
YEARS_AHEAD = 5


def stated_form(date_format: str | None, days_since: date | None) -> Callable[[str], date] | None:
    """Reads a cell as the mapping says, if it says anything."""
    if date_format and days_since:
        raise SettingsError("A column of the mapping has both `date_format` and `days_since`. Keep the one that fits.")
    if days_since:
        return lambda text: _counted(text, days_since)
    if date_format:
        try:
            datetime.strptime(f"{EXAMPLE.astimezone():{date_format}}", date_format)
        except (ValueError, re.error):
            raise SettingsError(
                f"The mapping's date_format {quoted(date_format)} is no strptime format. Write it like '%d.%m.%Y'."
            ) from None
        return lambda text: _formatted(text, date_format)
    return None


def _counted(text: str, origin: date) -> date:
    if not BARE_NUMBER.fullmatch(text.replace(",", ".")):
        raise ValueError(text)
    if re.fullmatch(r"-?\d\d?[.,]\d{3}", text):  # 15,095 is grouped: no loan is from the origin's first weeks
        text = re.sub("[.,]", "", text)
    return origin + timedelta(days=float(text.replace(",", ".")))


def _formatted(text: str, date_format: str) -> date:
    example = f"{EXAMPLE:{date_format}}"
    if STORED_DATE.fullmatch(text) and not STORED_DATE.fullmatch(example):
        return date.fromisoformat(text[:10])
    if example.isdigit():
        # A table of numbers makes 50705.0 of 050705, which strptime would take for 2050-07-05.
        digits = text.removesuffix(".0")
        if len(digits) > len(example) or len(digits) < len(example) - (3 if date_format.startswith("%y") else 1):
            raise ValueError(text)
        text = digits.zfill(len(example))
    elif ":" not in example:
        text = spelling.TIME.sub("", text)
    return datetime.strptime(text.upper(), date_format).date()


def check_form(
    column: str, texts: Sequence[str], days: Sequence[date | None], stated: str | None, year_will_do: bool
) -> None:
    """Stops where a column's first filled `texts`, read as `days`, show that its form was not understood.

    `column` names it for a message, and `stated` is what the mapping says of its form.
    """

    def most(flags: Iterable[object]) -> bool:
        return sum(map(bool, flags)) * 2 > len(texts)

    years = [text for text in texts if BARE_YEAR.fullmatch(text)]
    earliest = EARLIEST_CREDIT_YEAR if year_will_do else EARLIEST_LOAN_YEAR
    odd = [
        text
        for text, day in zip(texts, days, strict=True)
        if day is None or (not stated and not earliest <= day.year <= date.today().year + YEARS_AHEAD)
    ]
    if most(years) and not year_will_do and most(day is None for day in days):
        raise InputError(
            f"{column} holds only years, such as {quoted(years[0])}. Years are too coarse for an issue date, or for "
            "any date in a loan's life, which is counted in months. Export the dates with at least their month."
        )
    if stated and most(odd):
        raise InputError(f"{column} holds {quoted(odd[0])}, which does not fit {stated}. Correct it in the mapping.")
    if not stated and (most(map(BARE_NUMBER.fullmatch, odd)) or _lost_a_leading_zero(texts)):
        raise InputError(
            f"{column} holds numbers such as {quoted((odd or texts)[0])}, which are no plausible spreadsheet days or "
            "Unix times. In a mapping, give the column a `date_format`, such as `date_format: '%y%m%d'` for 930705, "
            "or the day that it counts from, such as `days_since: 1960-01-01`."
        )


def _lost_a_leading_zero(texts: Sequence[str]) -> bool:
    """040705 as a number passes for a spreadsheet's day, but of those only one in thirty ends in a month and a day."""
    distinct = set(texts)
    if not all(map(YYMMDD.fullmatch, distinct)):
        return False
    short = {text for text in distinct if len(text) == 5}
    return len(short) >= 8 and len({text[:3] for text in short}) >= 4


def proven_order(file: str, texts: Iterable[str]) -> DateOrder | None:
    """Whether the day or the month comes first, if these cells show it."""
    dates = list(filter(None, (spelling.day_and_month(spelling.plain(text).lower()) for text in texts)))
    day_first = sum(second <= 12 < first <= 31 for first, second, _ in dates)
    month_first = sum(first <= 12 < second <= 31 for first, second, _ in dates)
    if min(day_first, month_first) * 20 > max(day_first, month_first):
        raise InputError(
            f"{file} mixes dates that put the day first with dates that put the month first. "
            "Write them all one way, such as 2024-01-31."
        )
    if day_first or month_first:
        return "day_first" if day_first > month_first else "month_first"
    # Monthly dates fall on the first of many months, not on many days of each January.
    firsts, seconds, years = ({found[part] for found in dates} for part in range(3))
    if len(years) > 1 and (firsts == {1}) != (seconds == {1}) and len(firsts | seconds) > 3:
        return "day_first" if firsts == {1} else "month_first"
    return None
