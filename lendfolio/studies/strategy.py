"""What a strategy is, what it is shown, and Lendfolio's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from lendfolio.errors import InfeasibleError, SettingsError
from lendfolio.loans import restrict
from lendfolio.loans.schema import OFFER, OUTCOMES
from lendfolio.loans.tables import as_polars
from lendfolio.portfolio import Owned, PortfolioSettings, best_return, choose
from lendfolio.settings.history import HistorySettings
from lendfolio.settings.model import ModelSettings
from lendfolio.settings.valuation import ValuationSettings
from lendfolio.studies.inputs import standard


@dataclass(frozen=True)
class Training:
    """The settings that strategies learn with."""

    history: HistorySettings
    model: ModelSettings
    valuation: ValuationSettings

    @classmethod
    def of(
        cls, history: HistorySettings | None, model: ModelSettings | None, valuation: ValuationSettings | None
    ) -> "Training":
        return cls(history or HistorySettings(), model or ModelSettings(), valuation or ValuationSettings())


@dataclass(frozen=True)
class View:
    """All that a strategy is shown: a book to learn from, listings without their outcomes, and the bids on both."""

    book: pl.DataFrame
    listings: pl.DataFrame
    bids: pl.DataFrame | None
    settings: Training

    @classmethod
    def of(cls, book: pl.DataFrame, offered: pl.DataFrame, bids: pl.DataFrame | None, settings: Training) -> "View":
        book = restrict(book, settings.history)
        if bids is not None:
            shown = pl.concat([book.select("loan_id"), offered.select("loan_id")])
            bids = bids.join(shown, "loan_id", "semi", maintain_order="left")
        return cls(book, as_listings(offered), bids, settings)


Scorer = Callable[[View], pl.DataFrame]


class Strategy(Protocol):
    """Scoring knows nothing of the account, so that a study can score all its periods at once."""

    @property
    def name(self) -> str: ...

    def learn(self, view: View) -> Scorer:
        """A function from a view to `loan_id` and any figures for its listings. It serves until the next retraining."""

    def buy(self, scores: pl.DataFrame, settings: PortfolioSettings, owned: Owned) -> pl.DataFrame:
        """Orders, from the listings with those figures: `loan_id, amount`, and `expected_return` as a promise."""


class Optimiser:
    """Buys as `invest` does, from an `expected_return` and a `risk`. Short of the target, it takes the best."""

    def buy(self, scores: pl.DataFrame, settings: PortfolioSettings, owned: Owned) -> pl.DataFrame:
        try:
            return choose(scores, settings, owned).orders
        except InfeasibleError:
            return best_return(scores, settings, owned).orders


@dataclass(frozen=True)
class Lendfolio(Optimiser):
    """A live run. `model` and `valuation` replace the study's settings, so that two choices can be compared."""

    name: str = "Lendfolio"
    uses_bids: bool = True
    model: ModelSettings | None = None
    valuation: ValuationSettings | None = None

    def learn(self, view: View) -> Scorer:
        from lendfolio.valuation.bundle import Bundle

        usual, bids = view.settings, view.bids if self.uses_bids else None
        bundle = Bundle.fit(
            view.book, view.listings, bids, usual.history, self.model or usual.model, self.valuation or usual.valuation
        )
        return lambda now: bundle.score(now.listings, now.bids).drop("reasons")


def as_listings(loans: pl.DataFrame) -> pl.DataFrame:
    """Issued loans as they were offered."""
    blank = [pl.lit(None, kind).alias(name) for name, kind in (OUTCOMES | OFFER).items() if name != "listed_date"]
    listings = standard(loans).with_columns(blank)
    return listings.with_columns(status=pl.lit("listed"), snapshot_date="issue_date", available="amount")


def own_figures(strategy: Strategy, scores: Any, listings: pl.DataFrame) -> pl.DataFrame:
    """What a scorer added to the listings, which is all that has to travel back from a worker."""
    scores = as_polars(scores)
    if "loan_id" not in scores or scores["loan_id"].is_duplicated().any():
        raise SettingsError(f"The strategy {strategy.name!r} must score with a loan_id column, one row to a listing.")
    return scores.drop(set(listings.columns) - {"loan_id"}, strict=False)


def place_orders(
    strategy: Strategy, listings: pl.DataFrame, figures: pl.DataFrame, settings: PortfolioSettings, owned: Owned
) -> pl.DataFrame:
    """`loan_id, stake, promised, risk` for what the strategy buys, once it is certain that it could have."""
    orders = as_polars(strategy.buy(listings.join(figures, "loan_id", maintain_order="left"), settings, owned))
    if not {"loan_id", "amount"} <= set(orders.columns):
        raise SettingsError(f"The strategy {strategy.name!r} must give its orders as loan_id and amount.")
    unstated = pl.lit(None, pl.Float64)
    orders = orders.select(
        pl.col("loan_id").cast(pl.String),
        stake=pl.col("amount").cast(pl.Float64),
        promised=pl.coalesce(unstated, "^expected_return$"),
        risk=pl.coalesce(unstated, "^risk$"),
    ).join(listings.select("loan_id", "available"), "loan_id", "left", maintain_order="left")
    stake = orders["stake"]
    faults = {
        "a loan that was not listed": orders["available"].has_nulls(),
        "the same loan twice": orders["loan_id"].is_duplicated().any(),
        "an amount that is negative or no number": not (stake.is_finite() & (stake >= 0)).fill_null(False).all(),
        "more of a loan than it needed": (stake > orders["available"] + 0.005).any(),
        "more than its cash": float(stake.sum()) > max(owned.cash(settings.budget), 0) + 0.005,
    }
    if fault := next((fault for fault, found in faults.items() if found), None):
        raise SettingsError(f"The strategy {strategy.name!r} ordered {fault}. Correct its buy method.")
    return orders.filter(stake > 0).drop("available")


def check_names(strategies: Sequence[Strategy]) -> None:
    names = [strategy.name for strategy in strategies]
    if not names or len(set(names)) < len(names):
        raise SettingsError(f"A study needs at least one strategy, each with a name of its own. It was given {names}.")
