"""The four models of Guo et al. (2019), on the paper's own features.

The paper had only closed loans. Here running ones count too, finished by the life table: on closed loans alone these
models would expect a loss from every live book.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from lendfolio.errors import ModelError
from lendfolio.loans.arrays import Floats
from lendfolio.risk.metrics import WINDOW
from lendfolio.risk.sample import require_evidence
from lendfolio.studies.life_table import LifeTable, neutral_forecast, outcomes
from lendfolio.studies.strategy import Optimiser, Scorer, Strategy, View
from lendfolio.valuation.fusion import Valuer
from lendfolio.valuation.investors import InvestorRecords

FEATURES = (
    "credit_score",
    "requested_amount",
    "inquiries_6m",
    "debt_to_income",
    "delinquencies_2y",
    "delinquencies_7y",
)
COINCIDING = "Kernels (three coincide)"
THIN_RATING = 30  # loans, below which a rating gets the whole book's figures


@dataclass(frozen=True)
class RatingBased(Optimiser):
    """Every loan of a grade has that grade's past mean and deviation."""

    name: str = "Rating-based"

    def learn(self, view: View) -> Scorer:
        past, rating = _past(view), LifeTable.of(view.book).rating
        figures = {
            "expected_return": pl.mean("return"),
            "risk": (pl.col("return").var(ddof=0) + pl.mean("return_variance")).sqrt(),
        }
        by_rating = past.filter(pl.len().over(rating) >= THIN_RATING).group_by(rating).agg(**figures)
        overall = past.select(**figures).row(0, named=True)

        def score(now: View) -> pl.DataFrame:
            scores = now.listings.select("loan_id", rating).join(by_rating, "rating", "left")
            return scores.with_columns(pl.col(name).fill_null(value).round(6) for name, value in overall.items())

        return score


class KernelModel(Optimiser):
    """A logistic regression's chance of default, then kernels fused by their correlations."""

    sources: ClassVar[tuple[str, ...]] = ("borrower",)
    attributes: ClassVar[tuple[str, ...]] = ()  # of the regression, beside the borrower's

    def learn(self, view: View) -> Scorer:
        past, records = _past(view), None
        if view.bids is not None and (self.attributes or "investors" in self.sources):
            history, prior = view.settings.history, view.settings.valuation.record_prior_loans
            records = InvestorRecords.of(view.book, view.bids, history.service_fee, history.charge_off_lag, prior)
            past = past.join(records.past_scores(), "loan_id", "left", maintain_order="left")
        regression = Regression(past, self.attributes)
        valuer = Valuer.fit(past.with_columns(pd=regression.chance(past)), "correlation", self.sources)

        def score(now: View) -> pl.DataFrame:
            listings = now.listings
            if records and now.bids is not None:
                listings = listings.join(records.scores(listings, now.bids), "loan_id", "left", maintain_order="left")
            expected_return, risk = valuer.predict(listings.with_columns(pd=regression.chance(listings)))
            return listings.select("loan_id", expected_return=expected_return.round(6), risk=risk.round(6))

        return score


@dataclass(frozen=True)
class BorrowerKernel(KernelModel):
    name: str = "Borrower kernel"


@dataclass(frozen=True)
class MultiAttribute(KernelModel):
    name: str = "Multi-attribute"
    attributes = ("composition",)


@dataclass(frozen=True)
class MultiKernel(KernelModel):
    name: str = "Multi-kernel"
    sources = ("borrower", "investors")


def paper_strategies(with_bids: bool) -> list[Strategy]:
    if with_bids:
        return [RatingBased(), BorrowerKernel(), MultiAttribute(), MultiKernel()]
    return [RatingBased(), BorrowerKernel(COINCIDING)]


class Regression:
    """Logistic, on those of the paper's features that the book has."""

    def __init__(self, past: pl.DataFrame, attributes: tuple[str, ...]) -> None:
        from sklearn.impute import SimpleImputer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        self.columns = [pl.col(name) for name in (*FEATURES, *attributes) if name in past and past[name].count()]
        if "home_ownership" in past and past["home_ownership"].count():
            self.columns.append(pl.col("home_ownership").is_in(["own", "mortgage"]))
        if not self.columns:
            raise ModelError(f"The paper's models need at least one of {', '.join(FEATURES)} or home_ownership.")
        self.pipeline = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
        # A loan that may yet default is two rows, one for each ending.
        defaulted, rows = past["defaulted"].to_numpy().clip(0, 1), self._matrix(past)
        self.pipeline.fit(
            np.vstack([rows, rows]),
            np.repeat([0, 1], past.height),
            logisticregression__sample_weight=np.r_[1 - defaulted, defaulted],
        )

    def chance(self, loans: pl.DataFrame) -> Floats:
        return self.pipeline.predict_proba(self._matrix(loans))[:, 1]

    def _matrix(self, loans: pl.DataFrame) -> Floats:
        return loans.select(column.cast(pl.Float64) for column in self.columns).to_numpy()


def _past(view: View) -> pl.DataFrame:
    require_evidence(view.book)
    seen = view.book.filter(WINDOW > 0)
    return seen.hstack(outcomes(seen, neutral_forecast(seen, view.settings.history.service_fee)))
