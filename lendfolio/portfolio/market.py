"""Today's listings, the settings and what is owned, put into the terms of the problem."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lendfolio.errors import SettingsError
from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.listings import eligible, valid_scores
from lendfolio.portfolio.owned import Owned
from lendfolio.portfolio.risk import Loadings, has_exposure
from lendfolio.portfolio.solver.problem import Problem
from lendfolio.settings.portfolio import EVERY_OTHER, PortfolioSettings, RiskModelName, group_name
from lendfolio.valuation.forecast import Forecast


@dataclass(frozen=True)
class Market:
    """Money is counted in notes. `problem` has no target yet, and asks for all the cash."""

    settings: PortfolioSettings
    owned: Owned
    forecast: Forecast | None
    scores: pl.DataFrame
    listings: pl.DataFrame
    loadings: Loadings  # of the listings
    left_out: dict[str, int]
    problem: Problem
    cap_names: list[str]
    cautions: list[str]
    held: float
    held_gain: float
    held_variance: float

    @property
    def returns(self) -> Floats:
        return self.listings["expected_return"].to_numpy()

    @property
    def risk_model(self) -> RiskModelName:
        """Scores that say nothing of the common factor leave only the independent model."""
        return self.settings.risk_model if has_exposure(self.listings) else "independent"

    def account_risk(self, n: Counts) -> float:
        return float(np.sqrt(self.held_variance + self.problem.added_variance(n)) / (self.held + n.sum()))

    def account_return(self, n: Counts) -> float:
        return float((self.held_gain + self.returns @ n) / (self.held + n.sum()))

    @classmethod
    def of(
        cls, scores: pl.DataFrame, settings: PortfolioSettings, owned: Owned | None, forecast: Forecast | None = None
    ) -> "Market":
        scores, owned, note = valid_scores(scores), owned or Owned(), settings.note
        listings, left_out = eligible(scores, settings, forecast.categories if forecast else None)
        if forecast and settings.risk_model == "correlated":
            listings = forecast.with_exposure(listings)
        loadings = Loadings.of(listings, settings)
        notes = int(whole_notes(owned.cash(settings.budget), note))
        held, unseen = np.zeros((2, listings.height))
        if owned.positions.height:
            mine = listings.select("loan_id").join(owned.positions, on="loan_id", how="left", maintain_order="left")
            held, unseen = (mine[name].fill_null(0).to_numpy() for name in ("balance", "unseen"))
        groups, caps, cap_names, cautions = _groups(listings, settings, owned)

        room = np.full(listings.height, max(notes, settings.least_notes))
        limits = {
            "needing less than the smallest order": whole_notes(listings["available"].to_numpy() - unseen, note),
            "already held up to the cap for one loan": whole_notes(settings.loan_cap - held, note),
        }
        for column, group in zip(settings.group_caps, groups, strict=True):
            limits[f"with no room under the cap by {_label(column)}"] = caps[group]
        for cause, limit in limits.items():
            left_out[cause] = int(((room >= settings.least_notes) & (limit < settings.least_notes)).sum())
            room = np.minimum(room, limit)
        nothing = np.zeros(listings.height)
        variance, least = loadings.luck**2, np.full(listings.height, settings.least_notes)
        problem = Problem(variance, nothing, nothing, held / note, least, room, groups, caps, notes)

        # A holding of which nothing is known is taken to be like today's typical listing.
        balance = owned.positions["balance"].to_numpy() / note
        positions = owned.positions.with_columns(
            pl.col(name).fill_null(scores[name].median() or 0.0) for name in ("expected_return", "risk")
        )
        if has_exposure(listings):
            held_loadings = Loadings.of(positions, settings, like=loadings)
        else:
            held_loadings = Loadings.independent(positions["risk"].to_numpy())
        if loadings.common.any():
            problem = replace(problem, loading=loadings.common, held_exposure=float(balance @ held_loadings.common))
        if unknown := owned.positions["risk"].null_count():
            cautions.append(f"Nothing is known of {unknown:,} of the loans held, so they count at the median risk.")
        usable = room >= least
        return cls(
            settings,
            owned,
            forecast,
            scores,
            listings.filter(usable),
            loadings[usable],
            {cause: count for cause, count in left_out.items() if count},
            problem[usable],
            cap_names,
            cautions,
            float(balance.sum()),
            float(balance @ positions["expected_return"].to_numpy()),
            held_loadings.variance(balance),
        )


def whole_notes(money: Floats | float, note: float) -> Counts:
    return np.floor(np.clip(money / note + 1e-9, 0, 1e15)).astype(np.int64)


def money_by_group(table: pl.DataFrame, column: str, money: str) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    if table.height:
        for value, total in table.group_by(column).agg(pl.col(money).sum()).iter_rows():
            sums[group_name(value)] += total
    return sums


def _label(column: str) -> str:
    return column.removesuffix("_months")


def _groups(
    listings: pl.DataFrame, settings: PortfolioSettings, owned: Owned
) -> tuple[Counts, Counts, list[str], list[str]]:
    """Each listing's groups, the notes that each group can still take, the groups' names, and cautions."""
    groups = np.zeros((len(settings.group_caps), listings.height), np.int64)
    room: list[float] = []
    names, cautions = [], []
    for kind, (column, shares) in enumerate(settings.group_caps.items()):
        label = _label(column)
        if column not in listings.columns:
            raise SettingsError(f"A cap by {label} needs a {column} column in the scores. Add it, or drop the cap.")
        values = listings[column].to_list()
        spelt = {value: group_name(value) for value in set(values)}
        present, held = sorted(set(spelt.values())), money_by_group(owned.positions, column, "balance")
        places = {value: len(room) + present.index(group) for value, group in spelt.items()}
        groups[kind] = np.fromiter(map(places.get, values), np.int64, len(values))
        for group in present:
            share = shares.get(group, shares.get(EVERY_OTHER))
            room.append(np.inf if share is None else share * settings.budget - held.get(group, 0.0))
            names.append(f"{label} {group.upper() if column in ('grade', 'state') else group}")
        if absent := sorted(shares.keys() - {EVERY_OTHER, *present, *held}):
            cautions.append(f"No listing has the {label} {' or '.join(absent)}, so that cap did nothing.")
        if unknown := owned.positions[column].null_count():
            cautions.append(f"The {label} of {unknown:,} of the loans held is unknown, so no named group counts them.")
    caps = np.minimum(
        whole_notes(np.array(room), settings.note),
        whole_notes(owned.cash(settings.budget), settings.note) + settings.least_notes,
    )
    return groups, caps, names, cautions
