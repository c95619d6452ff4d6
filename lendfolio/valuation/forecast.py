"""What the model expects loans to pay."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from lendfolio.loans import Economics, Lifetimes, Positions, Prospects
from lendfolio.loans.arrays import Floats

CHUNK = 10_000  # loans at a time, so that arrays of loans × months stay small


@dataclass(frozen=True)
class Forecast:
    lifetimes: Callable[[pl.DataFrame], Lifetimes]
    economics: Economics
    categories: Mapping[str, list[str]] = field(default_factory=dict)  # of the history, which a condition may name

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
