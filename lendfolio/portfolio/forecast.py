"""What the model expects loans to pay."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from lendfolio.loans import schedule
from lendfolio.loans.cashflows import Economics, expected_cash_by_age, terms
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.schedule import Floats

CHUNK = 10_000  # loans at a time, so that arrays of loans × months stay small


@dataclass(frozen=True)
class Forecast:
    lifetimes: Callable[[pl.DataFrame], Lifetimes]
    economics: Economics

    def in_chunks(self, loans: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, Lifetimes]]:
        for chunk in loans.iter_slices(CHUNK):
            # In a table of orders `amount` is the order's, but the model must see the loan's.
            as_listed = chunk.with_columns(amount="listed_amount") if "listed_amount" in chunk.columns else chunk
            lifetimes = self.lifetimes(as_listed)
            yield chunk, Lifetimes(np.asarray(lifetimes.default, float), np.asarray(lifetimes.repay, float))

    def promised_cash(self, listings: pl.DataFrame, lifetimes: Lifetimes) -> tuple[Floats, Floats]:
        """A dollar's expected cash by age, scaled to earn exactly `expected_return`, and the factor that does so.

        The hazards give the timing and the chance of default, but the valuation has the last word on the return.
        """
        cash = expected_cash_by_age(listings, lifetimes, self.economics)
        promised = 1 + listings["expected_return"].to_numpy() * schedule.scheduled_life(*terms(listings))
        factor = np.maximum(promised, 0) / np.maximum(cash.sum(axis=1), 1e-12)
        return cash * factor[:, None], factor

    def cash_by_age(self, listings: pl.DataFrame) -> Floats:
        """`promised_cash` for any number of listings."""
        parts = [self.promised_cash(*chunk)[0] for chunk in self.in_chunks(listings)]
        months = max(part.shape[1] for part in parts)
        return np.vstack([np.pad(part, ((0, 0), (0, months - part.shape[1]))) for part in parts])


def added(total: Floats, more: Floats) -> Floats:
    """The sum of streams of cash that start together. Months run along the last axis."""
    shorter, longer = sorted((total, more), key=lambda cash: cash.shape[-1])
    longer = longer.astype(float)
    longer[..., : shorter.shape[-1]] += shorter
    return longer
