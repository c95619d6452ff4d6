"""Everything that scoring needs, fitted, stored and registered as one."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import polars as pl

from lendfolio.loans import Economics, Lifetimes, Positions
from lendfolio.loans.cashflows import irr_of_each
from lendfolio.loans.positions import projected_return
from lendfolio.loans.timeline import as_table
from lendfolio.risk import RiskModel, inputs
from lendfolio.risk.appraisal import model_card
from lendfolio.risk.card import Validation
from lendfolio.risk.flags import Flag, FlagKind, flag_columns
from lendfolio.risk.metrics import expected_by_now
from lendfolio.risk.model import DefaultModel
from lendfolio.risk.sample import learning_sample
from lendfolio.settings.history import HistorySettings
from lendfolio.settings.model import ModelSettings
from lendfolio.settings.valuation import ValuationSettings
from lendfolio.simulator import simulated_rows
from lendfolio.storage import retrieve, store
from lendfolio.valuation.bundle_format import BUNDLE
from lendfolio.valuation.card import Card, ValuationProfile
from lendfolio.valuation.forecast import Forecast, promised_cash
from lendfolio.valuation.fusion import Valuer
from lendfolio.valuation.investors import InvestorRecords

PAST_LOANS = 300_000  # at most, for the kernels and the calibration tables: more would not move a curve
REFERENCE_LOANS = 10_000


@dataclass(frozen=True)
class Bundle:
    model: DefaultModel
    economics: Economics
    valuer: Valuer
    investors: InvestorRecords | None
    reference: pl.DataFrame  # a sample of the history with its scores, for drift
    arrears: pl.DataFrame  # the loans that were late when it was trained, for roll rates
    card: Card = field(default_factory=lambda: cast(Card, {}))  # empty until `with_card`

    @classmethod
    def fit(
        cls,
        loans: Any,
        listings: Any = None,
        bids: Any = None,
        history: HistorySettings | None = None,
        model: ModelSettings | None = None,
        valuation: ValuationSettings | None = None,
    ) -> Self:
        """The whole of training, from tables in the standard columns, on the features that `listings` have."""
        history = history or HistorySettings()
        book, correction = learning_sample(as_table(loans), history)
        in_listings = None if listings is None else inputs.offered(as_table(listings))
        fitted = DefaultModel(**dict(model or ModelSettings())).fit(book, in_listings=in_listings)
        bundle, past = cls.around(fitted, book, None if bids is None else as_table(bids), history, valuation)
        return bundle.with_card(book, past, fitted.validation_, correction)

    @classmethod
    def around(
        cls,
        model: DefaultModel,
        book: pl.DataFrame,
        bids: pl.DataFrame | None = None,
        history: HistorySettings | None = None,
        valuation: ValuationSettings | None = None,
    ) -> tuple[Self, pl.DataFrame]:
        """Fit the kernels to a fitted model. Also returns the out-of-fold figures that they learnt from."""
        history, valuation = history or HistorySettings(), valuation or ValuationSettings()
        economics = Economics.of(book, history.service_fee, history.fee_free_payoff_months)

        def outcomes(loans: pl.DataFrame, lifetimes: Lifetimes) -> pl.DataFrame:
            earned, variance = projected_return(loans, lifetimes, economics)
            seen = {"expected": expected_by_now(loans, lifetimes), "return": earned, "return_variance": variance}
            return _implied(economics, loans, lifetimes).with_columns(**seen)

        sampled = _past_loans(book)
        past, investors = model.summarise(sampled, outcomes, out_of_fold=True), None
        if bids is not None and bids["loan_id"].is_in(book["loan_id"].implode()).any():
            fee, lag = economics.service_fee, history.charge_off_lag
            investors = InvestorRecords.of(book, bids, fee, lag, valuation.record_prior_loans)
            past = past.join(investors.past_scores(), "loan_id", "left", maintain_order="left")
        valuer = Valuer.fit(past, valuation.fusion)

        sample = pl.int_range(past.height, eager=True).sample(min(REFERENCE_LOANS, past.height), seed=0)
        reference = _reference(model, economics, valuer, sampled[sample], past[sample])
        arrears = book.filter(pl.col("status") == "late").select(
            "loan_id", "months_paid", "months_behind", "default_chance"
        )
        return cls(model, economics, valuer, investors, reference, arrears), past

    def with_card(self, book: pl.DataFrame, past: pl.DataFrame, validation: Validation, correction: str | None) -> Self:
        card = model_card(
            self.model, book, _past_loans(book).hstack(past.select("pd", "expected", "return")), validation
        )
        valuation = ValuationProfile(
            fusion=self.valuer.fusion,
            sources=self.valuer.summary(),
            service_fee=self.economics.service_fee,
            recovery_rate=self.economics.recovery_rate,
        )
        return replace(self, card=Card(**card, valuation=valuation, correction=correction))

    @property
    def forecast(self) -> Forecast:
        """What the portfolio's outlook and the account of holdings need of the model."""
        return Forecast(self.model.lifetimes, self.economics, self.model.categories, self.model.hazard_error)

    def value(self, listings: Any, bids: Any = None, out_of_fold: bool = False) -> pl.DataFrame:
        """The listings with `pd`, `expected_return`, `risk`, `irr`, and the rest of `EXPOSURE`."""
        listings, forecast = as_table(listings), self.forecast
        backing = None if self.investors is None or bids is None else self.investors.scores(listings, as_table(bids))

        def figures(loans: pl.DataFrame, lifetimes: Lifetimes) -> pl.DataFrame:
            sources = _implied(self.economics, loans, lifetimes)
            if backing is not None:
                sources = sources.join(backing, "loan_id", "left", maintain_order="left")
            expected_return, risk = self.valuer.predict(sources)
            valued = _rounded(pl.DataFrame({"pd": sources["pd"], "expected_return": expected_return, "risk": risk}))
            prospects = Positions.listed(loans).prospects(lifetimes, self.economics)
            cash, factor = promised_cash(valued, prospects)
            more = pl.DataFrame({"irr": irr_of_each(cash), **forecast.exposure(loans, prospects, factor)})
            return valued.hstack(_rounded(more.drop("pd")))

        return listings.with_columns(self.model.summarise(listings, figures, out_of_fold))

    def score(self, listings: Any, bids: Any = None) -> pl.DataFrame:
        """As `value`, with each listing's `reasons`, `cluster` and `FLAG_COLUMNS`."""
        scores = self.value(listings, bids)
        flags = self.model.flags(scores)
        if self.card.get("simulated"):
            is_real = pl.lit(~simulated_rows(scores))
            real = Flag(FlagKind.REAL_LOAN, "loan_id", pl.lit("this loan is real (the history is simulated)"))
            flags = [real.only_where(is_real), *(flag.only_where(~is_real) for flag in flags)]
        explained = self.model.explain(scores).hstack(flag_columns(scores, flags))
        return scores.with_columns(*explained, available=pl.coalesce("available", "amount"))

    def save(self, folder: Path) -> None:
        parts = {"model": self.model.state(), "economics": vars(self.economics), "valuer": self.valuer.state()}
        store({**vars(self), **parts, "investors": self.investors and vars(self.investors)}, Path(folder), BUNDLE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        state = retrieve(Path(folder), BUNDLE)
        state["model"], state["valuer"] = DefaultModel.restore(state["model"]), Valuer.restore(state["valuer"])
        state["economics"] = Economics(**state["economics"])
        state["investors"] = state["investors"] and InvestorRecords(**state["investors"])
        return cls(**state)


def _rounded(figures: pl.DataFrame) -> pl.DataFrame:
    return figures.select(pl.all().cast(pl.Float64).round(6))


def _past_loans(book: pl.DataFrame) -> pl.DataFrame:
    return book if book.height <= PAST_LOANS else book.sample(PAST_LOANS, seed=0)


def _reference(
    model: RiskModel, economics: Economics, valuer: Valuer, loans: pl.DataFrame, past: pl.DataFrame
) -> pl.DataFrame:
    """The loans are scored as if listed today, or the economy of their own day would pass for drift."""
    relisted = loans.with_columns(status=pl.lit("listed"), issue_date=pl.lit(None, pl.Date))
    today = past.update(model.summarise(relisted, partial(_implied, economics)))
    return loans.select(model.features).with_columns(today["pd"], expected_return=valuer.predict(today)[0])


def _implied(economics: Economics, loans: pl.DataFrame, lifetimes: Lifetimes) -> pl.DataFrame:
    mean, variance = Positions.listed(loans).prospects(lifetimes, economics).return_moments()
    return loans.select("loan_id", pd=lifetimes.pd, implied_return=mean, implied_variance=variance)
