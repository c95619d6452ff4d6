"""Today's listings, the settings and what is owned, put into the terms of the problem."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.constraints import Constraints, on_notes
from lendfolio.portfolio.groups import groups_of, label_of
from lendfolio.portfolio.listings import eligible, valid_scores
from lendfolio.portfolio.owned import Owned
from lendfolio.portfolio.risk import Loadings, has_exposure
from lendfolio.portfolio.solver.problem import Problem
from lendfolio.settings.portfolio import PortfolioSettings, RiskModelName
from lendfolio.valuation.forecast import Forecast


@dataclass(frozen=True)
class Market:
    """Money is counted in notes. `problem` has no target yet, and asks for all the cash."""

    settings: PortfolioSettings
    owned: Owned
    forecast: Forecast | None
    constraints: Constraints | None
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
        cls,
        scores: Any,
        settings: PortfolioSettings,
        owned: Owned | None,
        forecast: Forecast | None = None,
        constraints: Constraints | None = None,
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
        groups, group_room, cap_names, cautions = groups_of(listings, settings, owned)
        caps = np.minimum(whole_notes(group_room, note), notes + settings.least_notes)

        room = np.full(listings.height, max(notes, settings.least_notes))
        limits = {
            "needing less than the smallest order": whole_notes(listings["available"].to_numpy() - unseen, note),
            "already held up to the cap for one loan": whole_notes(settings.loan_cap - held, note),
        }
        for column, group in zip(settings.group_caps, groups, strict=True):
            limits[f"with no room under the cap by {label_of(column)}"] = caps[group]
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
        listings = listings.filter(usable)
        return cls(
            settings,
            owned,
            forecast,
            constraints,
            scores,
            listings,
            loadings[usable],
            {cause: count for cause, count in left_out.items() if count},
            replace(problem[usable], own=None if constraints is None else on_notes(constraints, listings, note)),
            cap_names,
            cautions,
            float(balance.sum()),
            float(balance @ positions["expected_return"].to_numpy()),
            held_loadings.variance(balance),
        )


def whole_notes(money: Floats | float, note: float) -> Counts:
    return np.floor(np.clip(money / note + 1e-9, 0, 1e15)).astype(np.int64)
