"""What the model expects loans to pay."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from lendfolio.loans import Economics, Lifetimes, Positions, Prospects
from lendfolio.loans.arrays import Floats

CHUNK = 10_000  # loans at a time, so that arrays of loans × months stay small
# What a portfolio's risk needs to know of a loan, beside its own `risk`, to tell how far it moves with the others.
EXPOSURE = ("pd", "default_loss", "hazard_error")


@dataclass(frozen=True)
class Forecast:
    lifetimes: Callable[[pl.DataFrame], Lifetimes]
    economics: Economics
    categories: Mapping[str, list[str]] = field(default_factory=dict)  # of the history, which a condition may name
    hazard_error: Callable[[pl.DataFrame, Lifetimes], Floats] | None = None  # None takes the hazards to be exact

    def in_chunks(self, loans: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, Lifetimes]]:
        for chunk in loans.iter_slices(CHUNK):
            # In a table of orders `amount` is the order's, but the model must see the loan's.
            as_listed = chunk.with_columns(amount="listed_amount") if "listed_amount" in chunk.columns else chunk
            lifetimes = self.lifetimes(as_listed)
            yield chunk, Lifetimes(np.asarray(lifetimes.default, float), np.asarray(lifetimes.repay, float))

    def prospects(
        self, loans: pl.DataFrame, held_as: Callable[[pl.DataFrame], Positions] = Positions.listed
    ) -> Iterator[tuple[pl.DataFrame, Prospects]]:
        """Chunk by chunk."""
        for chunk, lifetimes in self.in_chunks(loans):
            yield chunk, held_as(chunk).prospects(lifetimes, self.economics)

    def exposure(self, loans: pl.DataFrame, prospects: Prospects, factor: Floats | float = 1.0) -> dict[str, Floats]:
        """`EXPOSURE`. `factor` is the one of `promised_cash`."""
        lifetimes = prospects.lifetimes
        error = self.hazard_error(loans, lifetimes) if self.hazard_error else np.zeros(loans.height)
        return dict(zip(EXPOSURE, (lifetimes.pd, factor * prospects.default_loss(), error), strict=True))

    def with_exposure(self, listings: pl.DataFrame) -> pl.DataFrame:
        """The listings, with the columns of `EXPOSURE` that they lack."""
        missing = [name for name in EXPOSURE if name not in listings.columns]
        if not missing or listings.is_empty():
            return listings
        parts = (
            pl.DataFrame(self.exposure(chunk, prospects, promised_cash(chunk, prospects)[1]))
            for chunk, prospects in self.prospects(listings)
        )
        return listings.hstack(pl.concat(parts).select(missing))

    def cash_by_age(self, listings: pl.DataFrame) -> Floats:
        """`promised_cash` for any number of listings."""
        parts = [promised_cash(*chunk)[0] for chunk in self.prospects(listings)]
        months = max(part.shape[1] for part in parts)
        return np.vstack([np.pad(part, ((0, 0), (0, months - part.shape[1]))) for part in parts])


def promised_cash(listings: pl.DataFrame, prospects: Prospects) -> tuple[Floats, Floats]:
    """A dollar's expected cash by age, scaled to earn exactly `expected_return`, and the factor that does so.

    The hazards give the timing and the chance of default, but the valuation has the last word on the return.
    """
    cash = prospects.cash_by_age()
    promised = 1 + listings["expected_return"].to_numpy() * prospects.positions.contract.scheduled_life()
    factor = np.maximum(promised, 0) / np.maximum(cash.sum(axis=1), 1e-12)
    return cash * factor[:, None], factor
