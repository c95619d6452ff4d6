"""Strategies that need no model. They ignore the target and promise nothing."""

from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from lendfolio.portfolio import Owned, PortfolioSettings, best_return
from lendfolio.portfolio.listings import eligible
from lendfolio.studies.strategy import Scorer, View


class Rule:
    def learn(self, view: View) -> Scorer:
        return lambda now: now.listings.select("loan_id")


@dataclass(frozen=True)
class EveryLoan(Rule):
    """The market: the same fraction of every listing. Like an index, it is free of whole notes and of caps."""

    name: str = "Every loan"

    def buy(self, scores: pl.DataFrame, settings: PortfolioSettings, owned: Owned) -> pl.DataFrame:
        return _in_proportion(scores, pl.col("available"), settings, owned)


@dataclass(frozen=True)
class ByGrade(Rule):
    """An index of each grade, mixed by `shares` such as {"A": 0.7, "B": 0.3}, or else equally."""

    name: str = "By grade"
    shares: dict[str, float] | None = None

    def buy(self, scores: pl.DataFrame, settings: PortfolioSettings, owned: Owned) -> pl.DataFrame:
        share = pl.col("grade").replace_strict(self.shares, default=0.0) if self.shares else 1.0
        return _in_proportion(scores, share * pl.col("available") / pl.sum("available").over("grade"), settings, owned)


class ByRate(Rule):
    """Fills loans to the cap in order of their rate, in whole notes, sharing equally between ties."""

    direction: ClassVar[int]

    def buy(self, scores: pl.DataFrame, settings: PortfolioSettings, owned: Owned) -> pl.DataFrame:
        ranked = scores.with_columns(expected_return=self.direction * pl.col("interest_rate") / 10, risk=1.0)
        return best_return(ranked, settings, owned).orders.select("loan_id", "amount")


@dataclass(frozen=True)
class SafestFirst(ByRate):
    """The lowest rate is the platform's word for the safest loan."""

    name: str = "Safest first"
    direction = -1


@dataclass(frozen=True)
class HighestRateFirst(ByRate):
    name: str = "Highest rate first"
    direction = 1


def _in_proportion(listings: pl.DataFrame, weight: pl.Expr, settings: PortfolioSettings, owned: Owned) -> pl.DataFrame:
    listings, _ = eligible(listings.with_columns(expected_return=0.0), settings)
    share = (weight / weight.sum()).fill_nan(0.0)
    return listings.select(
        "loan_id", amount=pl.min_horizontal(share * max(owned.cash(settings.budget), 0), "available")
    )
