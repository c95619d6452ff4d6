"""The plainest forecast of running loans: the book's hazards by age, scaled for each rating.

Studies finish running loans with it, because a strategy's own model would be marking its own work.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from lendfolio.loans import Economics, Lifetimes
from lendfolio.loans.arrays import Floats
from lendfolio.loans.positions import projected_return
from lendfolio.loans.timeline import MONTHS_SEEN
from lendfolio.valuation.forecast import Forecast

BAND = 6  # months of age that share a hazard
PRIOR_EVENTS = 5  # draws a thin band or rating towards the whole book
RATINGS = 7


@dataclass(frozen=True)
class LifeTable:
    default: Floats  # by band of age
    prepay: Floats
    factors: dict[str, float]  # on the default hazard, by rating
    rating: pl.Expr

    @classmethod
    def of(cls, book: pl.DataFrame) -> Self:
        seen = book.select(MONTHS_SEEN).to_series().to_numpy()
        term, defaulted = book["term_months"].to_numpy(), book["default_chance"].to_numpy()
        ages = BAND * (term.max() // BAND + 1)
        exposure = np.bincount(seen, minlength=ages + 1)[::-1].cumsum()[::-1][1:].reshape(-1, BAND).sum(axis=1)

        def hazard(ended: Floats) -> Floats:
            events = np.bincount(seen, ended, ages + 1)[1:].reshape(-1, BAND).sum(axis=1)
            overall = (events.sum() + 0.5) / (exposure.sum() + 50)
            return (events + PRIOR_EVENTS) / (exposure + PRIOR_EVENTS / overall)

        default, prepay = hazard(defaulted), hazard((book["status"] == "repaid").to_numpy() & (seen < term))
        expected = pl.Series(np.r_[0, default.repeat(BAND).cumsum()][seen])
        rating = _rating(book)
        by_rating = book.select("default_chance", rating=rating, expected=expected).group_by("rating")
        factors = by_rating.agg((pl.sum("default_chance") + PRIOR_EVENTS) / (pl.sum("expected") + PRIOR_EVENTS))
        return cls(default, prepay, dict(factors.rows()), rating)

    def lifetimes(self, loans: pl.DataFrame) -> Lifetimes:
        term = loans["term_months"].to_numpy()[:, None]
        ages = np.arange(1, term.max(initial=1) + 1)
        band = np.minimum((ages - 1) // BAND, len(self.default) - 1)
        factor = loans.select(self.rating.replace_strict(self.factors, default=1.0)).to_numpy()
        default = np.minimum(factor * self.default[band], 0.5)
        repay = np.where(ages < term, self.prepay[band], 1) * (1 - default)
        running = np.cumprod(np.c_[np.ones(len(term)), 1 - default - repay], axis=1)[:, :-1] * (ages <= term)
        return Lifetimes(running * default, running * repay)


def neutral_forecast(book: pl.DataFrame, service_fee: float) -> Forecast:
    return Forecast(LifeTable.of(book).lifetimes, Economics.of(book, service_fee))


def outcomes(book: pl.DataFrame, forecast: Forecast) -> pl.DataFrame:
    """Each loan's whole-life `return`, its `return_variance` and its chance of having `defaulted` by the end."""
    parts = []
    for loans, lifetimes in forecast.in_chunks(book):
        earned, variance = projected_return(loans, lifetimes, forecast.economics)
        ahead = lifetimes.given(loans["months_paid"].to_numpy(), loans["default_chance"].to_numpy())
        defaulted = np.where(loans["status"] == "repaid", 0, ahead.pd)
        parts.append(pl.DataFrame({"return": earned, "return_variance": variance, "defaulted": defaulted}))
    return pl.concat(parts)


def _rating(book: pl.DataFrame) -> pl.Expr:
    """The platform's grade, or for a loan without one, which seventh of the book's rates it pays."""
    edges = np.unique(np.quantile(book["interest_rate"].to_numpy(), np.arange(1, RATINGS) / RATINGS))
    band = pl.sum_horizontal(pl.col("interest_rate") > edge for edge in edges)
    return pl.coalesce("grade", pl.format("rate band {}", band)).alias("rating")
