"""What a book must state, or its mapping assume, before its returns can be worked out."""

from collections.abc import Collection

from lendfolio.errors import InputError
from lendfolio.reading.mapping import Mapping


def check_needs(name: str, mapping: Mapping, given: Collection[str], has_snapshot: bool) -> list[str]:
    """Notes on what is derived for a book with these columns. Refuses one whose returns would be a guess."""
    assume, notes = mapping.assume, []
    if "paid" not in given:
        if "recoveries" not in given and assume.recovery_rate is None:
            raise InputError(
                f"{name} has outcomes but no payments. Map the column `paid`, or state in a mapping what share of a "
                "defaulted balance comes back, like this: `assume: {recovery_rate: 0.1}`."
            )
        notes.append("There are no payments: each loan is taken to have kept to its schedule until its last payment.")
    if "last_payment_date" not in given:
        evidence = {"paid": "payments", "closed_date": "closing dates", "days_late": "days late"}
        if not {"paid", "closed_date"} & set(given):
            if assume.share_of_term_before_default is None:
                raise InputError(
                    f"{name} does not show when loans defaulted. Map `last_payment_date`, `closed_date` or `paid`, "
                    "or state it in the mapping, like this: `assume: {share_of_term_before_default: 0.4}`."
                )
            notes.append(f"Defaults are assumed to come after {assume.share_of_term_before_default:.0%} of the term.")
        basis = ", ".join(["the schedule", *(words for column, words in evidence.items() if column in given)])
        notes.append(f"Last payment dates are derived from {basis}. A current loan is paid up to the snapshot.")
    if "recoveries" not in given:
        notes.append(f"Recoveries are assumed to be {assume.recovery_rate or 0:.0%} of each defaulted balance.")
    if not has_snapshot:
        raise InputError(
            f"{name} has no payment or closing dates to show when it was taken. "
            "State it with data.snapshot_date (--snapshot-date), or map a `snapshot_date` column."
        )
    return notes
