"""A first mapping for an unknown file, guessed from its names. The user finishes it."""

import json
import re
from typing import NamedTuple

import polars as pl

from lendfolio.reading.allow_list import refusal
from lendfolio.reading.cells import holds_numbers
from lendfolio.reading.mapping import FIELDS, REQUIRED
from lendfolio.reading.sheet import Sheet, key

# Matched against whole keys. Only terms and outcomes are guessed: a column becomes a feature when the user lists it.
USUAL_NAMES = {
    "loan_id": r"(loan|contract|account|listing|agreement)?(id|no|nr|number|ref(no)?|reference|key)",
    "issue_date": r"(loan)?(date)?(issue|originat|disburs|drawdown|start|fund|open|list|loan)"
    r"(e|ed|ion|al|ement|ing)?(date|on|at)?",
    "amount": r"(loan|original|funded|disbursed)?(amount|amnt|amt|principal|advance)(lent|usd|eur|gbp)?",
    "term_months": r"(loan)?(term|tenor|tenure|duration|months|years)(in)?(months|mths|years)?",
    "interest_rate": r"(annual|nominal|borrower)?(interest|int)?(rate|interest|coupon)(pa|pct|percent)?",
    "status": r"(loan|account|current)?(status|outcome)",
    "snapshot_date": r"(snapshot|asof|asat|report|reporting|tape|cutoff)(date)?",
    "last_payment_date": r"(dateof)?last((payment|paid|repayment)(date|on|at)|receipt(date)?)",
    "closed_date": r"(date)?(closed|closing|close|closure)(date|on|at)?",
    "paid": r"(total|cumulative|amount)?(paid|repaid|received|receipts|payments)(todate|total)?",
    "recoveries": r"(total|amount)?recover(ies|ed|y)(amount)?",
    "balance": r"(current|principal|outstanding)(balance|principal|outstanding)|balance|outstanding",
    "days_late": r"days(late|pastdue|overdue|inarrears|delinquent)|dpd",
}
USUAL_STATUSES = {
    "current": r"current|active|open|performing|running|live|issued",
    "late": r"(late|inarrears|arrears|overdue|pastdue|delinquent)(\d+(days)?)?",
    "repaid": r"(fully)?(re)?paid(off|infull|early)?|prepaid|completed|redeemed",
    "defaulted": r"default(ed)?|charged?off|writt?e?n?off",
    "never_funded": r"cancell?ed|rejected|declined",
}


class Draft(NamedTuple):
    file: str
    text: str  # YAML
    still_needed: list[str]


def draft_mapping(sheet: Sheet) -> Draft:
    keys = list(map(key, sheet.header))
    columns = [column for column in sheet.names if keys.count(column) == 1]
    sample = next(sheet.batches(columns)).cells
    guesses: dict[str, str] = {}
    for name, usual in USUAL_NAMES.items():
        matches = [column for column in columns if column == key(name) or re.fullmatch(usual, column)]
        if matches := [column for column in matches if column not in guesses.values()]:
            guesses[name] = key(name) if key(name) in matches else matches[0]

    needed = [f"name the column for {name}" for name in REQUIRED["book"] if name not in guesses]
    lines = ["# A draft: check every line.", "version: 1", "columns:"]
    for name in USUAL_NAMES:
        if name in guesses:
            source = _text(sheet.names[guesses[name]])
            in_years = name == "term_months" and "year" in guesses[name]
            lines.append(f"  {name}: " + (f"{{column: {source}, unit: years}}" if in_years else source))
        else:
            lines.append(f"  {name}:  # NEEDED" if name in REQUIRED["book"] else f"  # {name}:")

    others = [column for column in columns if column not in guesses.values()]
    others = [column for column in others if not refusal(sheet.names[column], False, False)]
    standard = {key(name): name for name in FIELDS}
    lines += [f"  # {standard[column]}: {_text(sheet.names[column])}" for column in others if column in standard]

    spellings = _statuses(sheet, guesses["status"]) if "status" in guesses else []
    lines.append("statuses:")
    for status, usual in USUAL_STATUSES.items():
        meant = [text for text in spellings if re.fullmatch(usual, key(text))]
        spellings = [text for text in spellings if text not in meant]
        lines.append(f"  {status}: [{', '.join(map(_text, meant))}]")
    if spellings:
        needed.append(f"give these statuses a meaning: {', '.join(map(_text, spellings[:20]))}")
        lines.append(f"  # NEEDED: {needed[-1]}")

    if not {"paid", "recoveries"} & set(guesses):
        needed.append("name the column for paid, or state assume.recovery_rate")
        lines += [
            "assume:",
            "  # recovery_rate: 0.1  # NEEDED without payments: the share of a default that comes back",
        ]
    if not {"last_payment_date", "closed_date", "snapshot_date"} & set(guesses):
        needed.append("name a column for last_payment_date, closed_date or snapshot_date, or give --snapshot-date")
    lines.append("features:  # list only what was known when the loan was listed")
    for column in (column for column in others if column not in standard):
        lines.append(f"  # {_text(sheet.names[column])}: {'number' if holds_numbers(sample[column]) else 'category'}")
    return Draft(sheet.name, "\n".join(lines) + "\n", needed)


def _statuses(sheet: Sheet, column: str) -> list[str]:
    """Every spelling in the file, because the rare statuses are the ones that matter."""
    found = {text for batch in sheet.batches([column]) for text in batch.cells[column].cast(pl.String).unique() if text}
    return list({key(text): text.strip() for text in sorted(found) if key(text)}.values())


def _text(name: str) -> str:
    return name if re.fullmatch(r"\w+( \w+)*", name) else json.dumps(name, ensure_ascii=not name.isprintable())
