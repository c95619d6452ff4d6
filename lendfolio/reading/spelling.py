"""One cell's text as a number, a date or a category. Text that is none of these raises ValueError."""

import re
import unicodedata
from calendar import month_name
from datetime import date, timedelta
from functools import lru_cache

from lendfolio.reading.sheet import as_written
from lendfolio.settings.data import DateOrder, DecimalMark

MISSING = frozenset({"", "n/a", "na", "null", "nan", "nat", "<na>", "-", "–", "—", "\\n"})
# What a spreadsheet shows for a failed formula, in any of its languages, or for a column that is too narrow.
ERROR = r"(?i)^\s*(#(n/?[abdv]|н/д|[¡¿]?[^\W\d][\w/ ]+[!?]|getting_data|##+)|err:\d{3})\s*$"
CURRENCY = r"(?:us|[acr])?[$€£¥₹]|usd|eur|gbp|chf|cad|aud|sek|nok|dkk|pln|czk|inr|kes|kr\.?|zł"
MONTHS = {
    spelling: number
    for number, name in enumerate(map(str.lower, month_name))
    for spelling in (name, name[:3], name[:4])
    if name
}
remembered = lru_cache(2**14)  # each batch of a large file repeats the dates of the last
SPREADSHEET_EPOCH = date(1899, 12, 30)
TIME = re.compile(r"[t ,]+\d{1,2}:\d\d.*$")
DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d\d)\.?")


def _number_pattern(group: str, mark: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d{{1,2}})?")


def _proof(group: str, mark: str) -> str:
    """What only this convention writes. 1.234 and 1,234 belong to both."""
    not_three_decimals = rf"[{mark}](\d{{1,2}}|\d{{4,}})([^\d.,]|$)"
    no_group_before = rf"(^|[^\d.,\s])\s*0?[{mark}]\d|\d{{4}}[{mark}]\d"
    return rf"{not_three_decimals}|{no_group_before}|[{group}]\d{{3}}[.,]\d"


NUMBER = {"point": _number_pattern(",", "."), "comma": _number_pattern(".", ",")}
PROVES_MARK: dict[DecimalMark, str] = {"point": _proof(",", "."), "comma": _proof(".", ",")}


@remembered
def plain(text: str) -> str:
    """Without control characters, odd spaces and full-width forms."""
    text = unicodedata.normalize("NFKC", as_written(text))
    return " ".join(re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]", "", text).split())


def number(text: str, mark: DecimalMark) -> float:
    """`13.5%` is 0.135, and `($1,200)` is -1200."""
    text = re.sub(rf"\s*(?:{CURRENCY})\s*", "", text.replace("−", "-")).removeprefix("'")
    text = re.sub(r"^\((.*)\)$|^([^-].*)-$", r"-\1\2", text)
    digits = text.removesuffix("%").strip()
    if not NUMBER[mark].fullmatch(digits):
        raise ValueError(text)
    digits = re.sub(r"[, '’]", "", digits) if mark == "point" else re.sub(r"[. '’]", "", digits).replace(",", ".")
    return float(digits) / (100 if text.endswith("%") else 1)


def months(text: str, mark: DecimalMark, bare_unit: int) -> float:
    """A length of time such as `36 months`, `10+ years` or `< 1 year`; a bare number counts `bare_unit` months."""
    found = re.fullmatch(r"(<|less than)? ?([-\d.,e+]*\d)\+? ?(?:(m|mos?|mths?|months?)|(y|yrs?|years?))?\.?", text)
    if not found:
        raise ValueError(text)
    under, count, in_months, in_years = found.groups()
    return (number(count, mark) - bool(under)) * (1 if in_months else 12 if in_years else bare_unit)


def category(text: str) -> str:
    """Lower-case words joined by underscores. Signs stay, because `A+` is not `A-` and `<25` is not `>25`."""
    text = re.sub(r"(?<=\d)\.0+$|(?<=[^\W\d])\.$", "", plain(text).lower())
    return re.sub(r"[ _]+|(?<=[^\W\d])-(?=[^\W\d])", "_", text)


@remembered
def day_and_month(text: str) -> tuple[int, ...] | None:
    """The three numbers of a date such as 01/02/2024, whose order the cell itself may not show."""
    found = DAY_AND_MONTH.fullmatch(TIME.sub("", text))
    return tuple(map(int, found.groups())) if found else None


@remembered
def day(text: str, order: DateOrder | None) -> date:
    """A month without a day is its first day. `Dec-11` and `11-Dec` are both December 2011."""
    if numbers := day_and_month(text):
        first, second, year = numbers
        return date(_year(year), *((second, first) if order == "day_first" else (first, second)))
    text = TIME.sub("", text)
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return SPREADSHEET_EPOCH + timedelta(days=int(float(text)))
    if re.fullmatch(r"\d{9,10}(\d{3})?", text):
        return date(1970, 1, 1) + timedelta(seconds=int(text) // (1000 if len(text) > 10 else 1))
    if found := re.fullmatch(r"(\d{4})(\d\d)(\d\d)?(?:\.0)?", text) or re.fullmatch(
        r"(\d{4})[-/.年] ?(\d\d?)(?:[-/.月] ?(\d\d?))?[日月]?", text
    ):
        return date(int(found[1]), int(found[2]), int(found[3] or 1))
    if found := re.fullmatch(r"(\d\d?)[-/.](\d{4})", text):
        return date(int(found[2]), int(found[1]), 1)
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|\b(mon|tue|wed|thu|fri|sat|sun)\w*", "", text))
    figures = re.findall(r"\d+", text)
    if len(words) != 1 or words[0] not in MONTHS or len(figures) not in (1, 2):
        raise ValueError(text)
    *days, year_text = figures[::-1] if len(figures[0]) == 4 else figures
    return date(_year(int(year_text)), MONTHS[words[0]], int(days[0]) if days else 1)


def _year(written: int) -> int:
    return written if written > 99 else written + (2000 if written < 69 else 1900)
