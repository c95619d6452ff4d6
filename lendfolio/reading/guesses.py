"""Which column of an unknown file holds what: guessed from the names, then checked against the cells."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta

import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading.cells import SAMPLE_CELLS, Cells, holds_numbers
from lendfolio.reading.mapping import kind_of
from lendfolio.reading.outcomes import scheduled_installment
from lendfolio.reading.sheet import Sheet, key, quoted
from lendfolio.settings.data import DataSettings

# Matched against whole keys. Only terms and outcomes are guessed: a column becomes a feature when the user lists it.
USUAL_NAMES = {
    "loan_id": r"(loan|contract|account|listing|agreement)?(id|no|nr|number|ref(no)?|reference|key)",
    "issue_date": r"(loan)?(date)?(issue|originat|disburs|drawdown|start|fund|open|list|loan)"
    r"(e|ed|ion|al|ement|ing)?(date|on|at)?|date",
    "amount": r"(loan|original|funded|disbursed)?(amount|amnt|amt|principal|advance)(lent|usd|eur|gbp)?"
    r"|disbursement(gross|amount)",
    "term_months": r"(loan)?(term|tenor|tenure|duration|months|years)(in)?(months|mths|years)?",
    "interest_rate": r"(annual|nominal|borrower)?(interest|int)?(rate|interest|coupon)(pa|pct|percent)?",
    "status": r"(loan|account|current|contract|repayment|mis)?(status|outcome)|(is)?default(ed|flag)?",
    "snapshot_date": r"(snapshot|asof|asat|report|reporting|tape|cutoff)(date)?",
    "last_payment_date": r"(dateof)?last((payment|paid|repayment)(date|on|at)|receipt(date)?)",
    "closed_date": r"(date)?(closed|closing|close|closure)(date|on|at)?",
    "paid": r"(total|cumulative|amount)?(paid|repaid|received|receipts|payments)(todate|total)?",
    "recoveries": r"(total|amount)?recover(ies|ed|y)(amount)?",
    "balance": r"(current|principal|outstanding)(balance|principal|outstanding)|balance|outstanding",
    "days_late": r"days(late|pastdue|overdue|inarrears|delinquent)|dpd",
}
DIGIT_FORMATS = {6: ("%y%m%d", "%d%m%y", "%m%d%y"), 8: ("%d%m%Y", "%m%d%Y")}
ORIGINS = {"SAS and Stata": date(1960, 1, 1), "Unix and R": date(1970, 1, 1)}
UNKNOWN = "NEEDED"  # no valid value, so that a draft cannot be used before it is filled in
MOST_ROWS = 0.8
TOLERANCE = 0.01
LONGEST_IN_YEARS = 7


@dataclass
class Guesses:
    columns: dict[str, str]  # the key of each standard column's source
    details: dict[str, dict[str, str]] = field(default_factory=dict)  # such as its unit
    doubts: list[str] = field(default_factory=list)


def guess(sheet: Sheet, sample: pl.DataFrame, known: Mapping[str, str], settings: DataSettings) -> Guesses:
    """`known` holds the columns that a built-in layout gives. They too are checked."""
    guesses = Guesses(dict(known))
    for name, usual in USUAL_NAMES.items():
        free = [column for column in sample.columns if column not in guesses.columns.values()]
        matches = [column for column in free if column == key(name) or re.fullmatch(usual, column)]
        if matches and name not in known:
            guesses.columns[name] = min(matches, key=lambda column: _rank(name, column))
    dates = {name: column for name, column in guesses.columns.items() if kind_of(name) == "date"}
    numbers = [column for column in sample.columns if holds_numbers(sample[column])]
    cells = Cells(sheet, settings, numbers, set(dates.values()))
    try:
        _check_terms(guesses, cells, sample.head(SAMPLE_CELLS), numbers)
    except InputError as error:
        guesses.doubts.append(str(error).rstrip("."))
    for name, column in dates.items():
        _check_dates(guesses, name, cells, sample[column])
    return guesses


def _rank(name: str, column: str) -> tuple[bool, bool]:
    """The standard name first, and last those that say least."""
    return column != key(name), column == "date" or "default" in column


def _check_terms(guesses: Guesses, cells: Cells, sample: pl.DataFrame, numbers: Collection[str]) -> None:
    """Finds the installment, and by it the unit of the term."""
    columns = guesses.columns
    if "term_months" not in columns:
        return
    term = sample[columns["term_months"]]
    is_named_years = "year" in term.name
    for months_each in (12,) if is_named_years else (1, 12):
        payments = _payments(columns, cells, sample, cells.months(term, months_each).readable)
        if installment := _installment(columns, cells, sample, numbers, payments):
            if columns.get("paid") == installment:
                del columns["paid"]
            columns["installment"] = installment
            break
    else:
        months_each = 12 if is_named_years else 1
        months = cells.months(term, 1).readable
        if not is_named_years and term.name in numbers and months.count() and (months <= LONGEST_IN_YEARS).all():
            name = quoted(cells.sheet.names[term.name])
            guesses.doubts.append(f"if {name} counts years, as its small numbers suggest, give it `unit: years`")
    if months_each == 12:
        guesses.details["term_months"] = {"unit": "years"}


def _payments(columns: Mapping[str, str], cells: Cells, sample: pl.DataFrame, months: pl.Series) -> list[pl.Series]:
    """What an installment may equal: the amount over the term, or the level payment."""
    if "amount" not in columns:
        return []
    amount = cells.numbers(sample[columns["amount"]]).readable
    if "interest_rate" not in columns:
        return [amount / months]
    rate = cells.shares(sample[columns["interest_rate"]], None, columns["interest_rate"]).readable
    terms = pl.DataFrame({"amount": amount, "interest_rate": rate, "term_months": months})
    return [amount / months, scheduled_installment(terms)]


def _installment(
    columns: Mapping[str, str], cells: Cells, sample: pl.DataFrame, numbers: Collection[str], payments: list[pl.Series]
) -> str | None:
    free = [column for column in numbers if column not in columns.values()]
    # `paid` comes last, because in a book that is a month old it equals the installment too.
    for column in filter(None, [columns.get("installment"), *free, columns.get("paid")]):
        with suppress(InputError):  # a column that cannot be read is no candidate
            values = cells.numbers(sample[column]).readable
            for payment in payments:
                is_near = ((values / payment - 1).abs() <= TOLERANCE).drop_nulls()
                if is_near.len() * 2 > values.len() and is_near.sum() >= MOST_ROWS * is_near.len():
                    return column
    return None


def _check_dates(guesses: Guesses, name: str, cells: Cells, column: pl.Series) -> None:
    texts = column.cast(pl.String).str.strip_chars().str.strip_suffix(".0").replace("", None).drop_nulls()
    texts = texts.unique(maintain_order=True).head(SAMPLE_CELLS)
    if texts.is_empty() or not (fault := _fault(cells, column, year_will_do=name == "first_credit_date")):
        return
    title = quoted(cells.sheet.names[column.name])
    is_digits = texts.str.contains(r"^\d+$").all()
    widest = max(map(len, texts))
    forms = DIGIT_FORMATS.get(widest + widest % 2, ()) if is_digits else ()
    if forms := tuple(form for form in forms if _all_fit(cells, texts, form)):
        guesses.details[name] = {"date_format": forms[0] if len(forms) == 1 else UNKNOWN}
        if len(forms) > 1:
            guesses.doubts.append(f"give {title} its date_format: {texts[0]} fits {' and '.join(map(repr, forms))}")
    elif is_digits and widest <= 5 and not texts.str.contains(r"^(19|20)\d\d$").all():
        guesses.details[name] = {"days_since": UNKNOWN}
        days = timedelta(days=int(texts[0]))
        readings = ", and ".join(f"{day + days} from {day} ({tools})" for tools, day in ORIGINS.items())
        guesses.doubts.append(f"give {title} the day that it counts from, as days_since: {texts[0]} is {readings}")
    else:
        guesses.doubts.append(fault)


def _fault(cells: Cells, column: pl.Series, year_will_do: bool) -> str | None:
    """Why the column cannot be read as dates without being told how."""
    try:
        values, unreadable = cells.dates(column, year_will_do=year_will_do)
    except InputError as error:
        return str(error).rstrip(".")
    if unreadable is None or values.count() >= MOST_ROWS * (values.count() + unreadable.arg_true().len()):
        return None
    example = quoted(column.filter(unreadable)[0])
    return f"give {quoted(cells.sheet.names[column.name])} a date_format, as for strptime, that fits {example}"


def _all_fit(cells: Cells, texts: pl.Series, date_format: str) -> bool:
    try:
        return cells.dates(texts, date_format).unreadable is None
    except InputError:
        return False
