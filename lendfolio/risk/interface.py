"""All that the rest of Lendfolio asks of a fitted model of default."""

from collections.abc import Callable, Mapping
from typing import Protocol

import polars as pl

from lendfolio.loans import Lifetimes
from lendfolio.loans.arrays import Floats
from lendfolio.risk.flags import Flag


class RiskModel(Protocol):
    """It gives lifetimes and explains them. With `out_of_fold`, no loan is judged by what was learnt from it."""

    @property
    def features(self) -> list[str]:
        """The standard columns that it needs."""

    @property
    def exclude_features(self) -> tuple[str, ...]:
        """Those that it was told not to use."""

    @property
    def categories(self) -> Mapping[str, list[str]]:
        """By column, the values that its history has."""

    @property
    def cut_off(self) -> int:
        """The last month whose outcomes it has seen, as `timeline.month` counts them."""

    @property
    def level_months(self) -> int:
        """How many of the latest months set the level of its baseline hazard."""

    def lifetimes(self, loans: pl.DataFrame, out_of_fold: bool = False) -> Lifetimes:
        """How and when each loan may end, as seen from the day of its issue."""

    def summarise(
        self, loans: pl.DataFrame, summary: Callable[[pl.DataFrame, Lifetimes], pl.DataFrame], out_of_fold: bool = False
    ) -> pl.DataFrame:
        """Apply `summary` to one block of loans after another: a large book's lifetimes would not fit in memory."""

    def hazard_error(self, loans: pl.DataFrame, lifetimes: Lifetimes) -> Floats:
        """The standard error of the log default hazard behind these lifetimes, which loans share and cannot offset."""

    def explain(self, listings: pl.DataFrame) -> pl.DataFrame:
        """Each listing's `reasons`, and its borrower's `cluster`."""

    def flags(self, listings: pl.DataFrame) -> list[Flag]:
        """Where its history has no evidence for these listings."""
