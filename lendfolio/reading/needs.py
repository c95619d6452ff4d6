"""What a book must state, or its mapping assume, before its returns can be worked out."""

from collections.abc import Collection, Iterable
from datetime import date
from textwrap import indent
from typing import Any, NamedTuple

import polars as pl
import yaml

from lendfolio.errors import InputError
from lendfolio.reading.mapping import Mapping
from lendfolio.reading.sheet import key, quoted
from lendfolio.reading.statuses import spellings_in, unknown_statuses
from lendfolio.reading.translation import Translation


class Assumption(NamedTuple):
    shown_by: tuple[str, ...]  # any one of these columns makes it needless
    example: float
    meaning: str


ASSUMPTIONS = {
    "recovery_rate": Assumption(("paid", "recoveries"), 0.1, "the share of a defaulted balance that comes back"),
    "share_of_term_before_default": Assumption(
        ("last_payment_date", "closed_date", "paid"), 0.4, "how far through its term a defaulted loan got, on average"
    ),
}
SHOW_SNAPSHOT = ("snapshot_date", "last_payment_date", "closed_date")


def unstated(mapping: Mapping, given: Collection[str]) -> list[str]:
    """The assumptions that a book with defaults and these columns needs, and that the mapping does not make."""
    return [name for name in assumptions_for(given) if getattr(mapping.assume, name) is None]


def assumptions_for(given: Collection[str]) -> list[str]:
    return [name for name, assumption in ASSUMPTIONS.items() if not set(assumption.shown_by) & set(given)]


def how_to_state(name: str) -> str:
    shown_by, _, meaning = ASSUMPTIONS[name]
    return f"state assume.{name}, {meaning}, or map a column for {' or '.join(shown_by)}"


def how_to_date(given: Collection[str], stated: date | None) -> list[str]:
    """What a book with these columns must do to have a snapshot date, if anything."""
    if stated or set(SHOW_SNAPSHOT) & set(given):
        return []
    return [f"name a column for {' or '.join(SHOW_SNAPSHOT)}, or give --snapshot-date"]


def check_needs(
    translation: Translation, given: set[str], batches: Iterable[pl.DataFrame], has_snapshot: bool
) -> list[str]:
    """Notes on what is derived for a book. Refuses one whose returns would be a guess, with all that it lacks."""
    mapping = translation.mapping
    if has_snapshot and {"paid", "last_payment_date", "recoveries"} <= given:
        return []
    seen = pl.concat(loans.select("status", "issue_date", "reason").unique() for loans in batches)
    if not seen["issue_date"].count():  # the refused rows say why
        return []
    has_defaults = "defaulted" in seen["status"]
    spellings = spellings_in(translation.sheet, key(translation.sources["status"][0].column))
    unknown = unknown_statuses(spellings, mapping.statuses) if seen["status"].has_nulls() else []
    assumptions = unstated(mapping, given) if has_defaults or unknown else []
    # Where a book has dates but no row could be read, the cause lies in the rows.
    is_undated = not has_snapshot and (seen["reason"].has_nulls() or not given & set(SHOW_SNAPSHOT))
    if assumptions or is_undated:
        newest = seen.select(pl.col("issue_date").filter(pl.col("issue_date") <= date.today()).max()).item()
        undated_since = (newest or date.today()) if is_undated else None
        raise InputError(_all_lacking(translation, assumptions, unknown, undated_since))
    return _notes(mapping, given, has_defaults)


def _all_lacking(
    translation: Translation, assumptions: list[str], unknown: list[str], undated_since: date | None
) -> str:
    lines = [f"{translation.sheet.name} does not say enough to work out its loans' returns. Still needed:"]
    if unknown:
        lines.append(f"- a meaning, under the mapping's `statuses`, for {', '.join(map(quoted, unknown[:20]))}")
    if undated_since:
        lines.append(
            "- the day on which it was exported, which no payment or closing date shows: give it as data.snapshot_date "
            f"or, with your own date in place of the newest loan's, as --snapshot-date {undated_since}"
        )
    lines += [f"- {how_to_state(name)}" for name in assumptions]
    unfilled = {column for name in assumptions for column in ASSUMPTIONS[name].shown_by} & translation.sources.keys()
    if unfilled:
        lines.append(f"The file leaves {' and '.join(sorted(unfilled))} blank for loans that must have paid.")
    if assumptions:
        written = translation.mapping.written
        assume = written.get("assume", {}) | {name: ASSUMPTIONS[name].example for name in assumptions}
        lines.append("Put your own figures in this mapping. Pass it with --mapping, or save it as the workspace's")
        lines[-1] += " mapping.yaml:"
        lines += ["", indent(_as_yaml(written | {"assume": assume}), "    ").rstrip()]
    return "\n".join(lines)


def _as_yaml(content: dict[str, Any]) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)


def _notes(mapping: Mapping, given: Collection[str], has_defaults: bool) -> list[str]:
    assume, notes = mapping.assume, []
    if "paid" not in given:
        notes.append("There are no payments: each loan is taken to have kept to its schedule until its last payment.")
    if "share_of_term_before_default" in assumptions_for(given):
        assumed = [f"{assume.share_repaid_early:.0%} of repaid loans are taken to have been repaid early"]
        if has_defaults:
            assumed.append(f"defaults to come after {assume.share_of_term_before_default:.0%} of the term, on average")
        notes.append(
            "The book does not say when loans ended, so each ending is known only to lie between the issue and the "
            "snapshot. Its timing is estimated from loans of different ages. Only where they cannot show it, "
            f"{', and '.join(assumed)}. A current loan is paid up to the snapshot."
        )
    elif "last_payment_date" not in given:
        evidence = {"paid": "payments", "closed_date": "closing dates", "days_late": "days late"}
        basis = ", ".join(["the schedule", *(words for column, words in evidence.items() if column in given)])
        notes.append(f"Last payment dates are derived from {basis}. A current loan is paid up to the snapshot.")
    if "recoveries" not in given and has_defaults:
        notes.append(f"Recoveries are assumed to be {assume.recovery_rate or 0:.0%} of each defaulted balance.")
    return notes
