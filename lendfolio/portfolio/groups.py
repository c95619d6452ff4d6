"""Caps on groups of loans that share a column's value."""

from collections import defaultdict
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import polars as pl

from lendfolio.errors import SettingsError
from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.owned import Owned
from lendfolio.settings.portfolio import EVERY_OTHER, PortfolioSettings, group_name

MANY_GROUPS = 60  # more than there are states


class Groups(NamedTuple):
    of_listing: Counts  # capped columns × listings: the place of each listing's group in `room` and `names`
    room: Floats  # the money that each group can still take
    names: list[str]
    cautions: list[str]


def groups_of(listings: pl.DataFrame, settings: PortfolioSettings, owned: Owned) -> Groups:
    places = np.zeros((len(settings.group_caps), listings.height), np.int64)
    room: list[float] = []
    names, cautions = [], []
    for kind, (column, shares) in enumerate(settings.group_caps.items()):
        label, values, mine = label_of(column), _values(listings, column), owned.values_of(column)
        spelt = {value: group_name(value) for value in set(values)}
        present, held = sorted(set(spelt.values())), money_by_group(mine, owned.positions["balance"])
        place = {group: len(room) + offset for offset, group in enumerate(present)}
        places[kind] = np.fromiter(map({value: place[group] for value, group in spelt.items()}.get, values), np.int64)
        for group in present:
            share = shares.get(group, shares.get(EVERY_OTHER))
            room.append(np.inf if share is None else share * settings.budget - held.get(group, 0.0))
            names.append(f"{label} {group.upper() if column in ('grade', 'state') else group}")
        if absent := sorted(shares.keys() - {EVERY_OTHER, *present, *held}):
            cautions.append(f"No listing has the {label} {' or '.join(absent)}, so that cap did nothing.")
        if unknown := mine.null_count():
            cautions.append(f"The {label} of {unknown:,} of the loans held is unknown, so no named group counts them.")
        if EVERY_OTHER in shares and len(present) > MANY_GROUPS and listings[column].dtype.is_float():
            cautions.append(
                f"The cap by {label} takes each of its {len(present):,} values for a group. "
                "To limit the figure itself, use --where."
            )
    return Groups(places, np.array(room), names, cautions)


def money_by_group(values: pl.Series, money: pl.Series) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for value, total in pl.DataFrame({"value": values, "money": money}).group_by("value").sum().iter_rows():
        sums[group_name(value)] += total
    return sums


def label_of(column: str) -> str:
    return "term" if column == "term_months" else column


def _values(listings: pl.DataFrame, column: str) -> list[object]:
    if listings.is_empty():  # on a day without listings, a file may well lack the column
        return []
    if column not in listings.columns:
        near = get_close_matches(column, listings.columns, 1)
        remedy = f"Did you mean {near[0]}?" if near else "Add it, or drop the cap."
        raise SettingsError(f"A cap by {label_of(column)} needs a {column} column in the scores. {remedy}")
    if listings[column].dtype.is_nested():
        raise SettingsError(f"{column} has several values for one loan, so it cannot be capped. Cap another column.")
    return (listings[column].fill_nan(None) if listings[column].dtype.is_float() else listings[column]).to_list()
