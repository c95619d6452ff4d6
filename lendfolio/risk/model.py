"""The model of each loan's probability of default (PD), as a scikit-learn estimator."""

import logging
import zlib
from collections.abc import Callable, Collection
from functools import partial
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import torch
from sklearn.base import BaseEstimator, ClassifierMixin

from lendfolio.errors import InputError, ModelError
from lendfolio.loans.history import HistorySettings
from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.loans.timeline import as_book, as_table
from lendfolio.parallel import Mapper, slices, threaded
from lendfolio.risk.baseline import STEP, BaselineHazard
from lendfolio.risk.capacity import with_cliffs
from lendfolio.risk.clusters import Clusters
from lendfolio.risk.contributions import Contributions, contributions
from lendfolio.risk.design import Design
from lendfolio.risk.encoder import Encoder
from lendfolio.risk.experts import Experts, single_threaded
from lendfolio.risk.fitting import fit_experts
from lendfolio.risk.flags import Flag
from lendfolio.risk.guards import fit_encoder
from lendfolio.risk.prior import Choice
from lendfolio.risk.reasons import reasons
from lendfolio.risk.reference import reference_loan
from lendfolio.risk.sample import corrected
from lendfolio.risk.search import search
from lendfolio.risk.support import Support
from lendfolio.risk.training_set import TrainingSet
from lendfolio.settings.model import Device, ModelSettings

log = logging.getLogger(__name__)

BLOCK = 8192
MEMBER_LOANS = 250_000  # far more than a few hundred weights need


class Share(NamedTuple):
    """What one member of the ensemble starts from."""

    loans: pl.DataFrame
    seed: int


class DefaultModel(ClassifierMixin, BaseEstimator):
    """An ensemble of mixtures of hazard experts. Each member leaves out one fold, fixed by a hash of `loan_id`.

    Fitted, it is a `RiskModel`. It takes polars or pandas tables in the standard columns.
    The parameters are those of `ModelSettings`.
    """

    classes_ = np.array([0, 1])
    level_months = STEP

    def __init__(
        self,
        clusters: int | None = None,
        experts: int | None = None,
        penalty: float | None = None,
        folds: int = 5,
        exclude_features: tuple[str, ...] = (),
        seed: int = 0,
        confirmed_features: tuple[str, ...] = (),
        hidden_units: int | None = None,
        device: Device = "cpu",
    ) -> None:
        self.clusters = clusters
        self.experts = experts
        self.penalty = penalty
        self.folds = folds
        self.exclude_features = exclude_features
        self.seed = seed
        self.confirmed_features = confirmed_features
        self.hidden_units = hidden_units
        self.device = device

    def fit(self, loans: Any, y: Any = None, in_listings: Collection[str] | None = None) -> Self:
        """Learn from closed and running loans. Their outcomes are in the table, so `y` may only repeat them."""
        book = as_book(loans)
        if y is not None and not np.array_equal(y, (book["status"] == "defaulted").to_numpy()):
            raise InputError("y differs from the loans' own statuses. Leave it out: outcomes are read from the table.")
        book = corrected(book, HistorySettings().charge_off_lag).book
        encoder = fit_encoder(book, in_listings, self.exclude_features, self.confirmed_features)
        return self.fit_ensemble(book, encoder, Clusters.fit(book, encoder, self.clusters, self.seed))

    def fit_ensemble(self, book: pl.DataFrame, encoder: Encoder, clusters: Clusters, mapper: Mapper = map) -> Self:
        """The last step of `fit`, for a caller that has kept the earlier ones."""
        settings = ModelSettings(**self.get_params())
        self.design_ = with_cliffs(book, Design(encoder, clusters, BaselineHazard.of(book)), settings)
        self.support_ = Support.of(book, encoder.required, self.exclude_features)
        choice, self.validation_ = search(book, self.design_, settings, mapper)
        # In a large book the members share the other folds out: together they still learn from every loan.
        reach, fold = np.clip(MEMBER_LOANS * self.folds // book.height, 1, self.folds - 1), self.fold_of(book)
        loans = (book.filter((fold - index - 1) % self.folds < reach) for index in range(self.folds))
        shares = map(Share, loans, count(self.seed))
        self.members_ = []
        for member in mapper(partial(_fit_member, self.design_, choice, self.device), shares):
            self.members_.append(member)
            if book.height > MEMBER_LOANS:
                log.info(f"Fitted member {len(self.members_)} of {self.folds}.")
        self.reference_loan_ = reference_loan(book, encoder.required)
        return self

    @property
    def features(self) -> list[str]:
        return self.design_.encoder.required

    @property
    def categories(self) -> dict[str, list[str]]:
        return self.design_.encoder.levels | self.support_.levels

    @property
    def cut_off(self) -> int:
        return self.design_.baseline.last_seen

    def fold_of(self, loans: pl.DataFrame) -> np.ndarray:
        ids = loans["loan_id"].cast(pl.Binary).to_list()
        return np.fromiter(map(zlib.crc32, ids), np.int64, len(ids)) % self.folds

    def lifetimes(self, loans: Any, out_of_fold: bool = False) -> Lifetimes:
        """With `out_of_fold`, each loan is judged only by the member that did not learn from it."""
        if not hasattr(self, "members_"):
            raise ModelError("The model is not fitted yet. Call fit first.")
        loans = as_table(loans)
        return self.design_.lifetimes(loans, self.members_, self.fold_of(loans) if out_of_fold else None)

    def summarise(
        self, loans: pl.DataFrame, summary: Callable[[pl.DataFrame, Lifetimes], pl.DataFrame], out_of_fold: bool = False
    ) -> pl.DataFrame:
        with single_threaded():
            blocks = [loans[rows] for rows in slices(loans.height, BLOCK)]
            return pl.concat(threaded(lambda block: summary(block, self.lifetimes(block, out_of_fold)), blocks))

    def predict_proba(self, loans: Any) -> np.ndarray:
        """The chances of repaying and of defaulting over each loan's whole life."""
        chance = self.summarise(as_table(loans), lambda _, lifetimes: pl.DataFrame({"pd": lifetimes.pd}))["pd"]
        return np.column_stack([1 - chance, chance]).astype(float)

    def predict(self, loans: Any) -> np.ndarray:
        return self.predict_proba(loans).argmax(axis=1)

    def explain(self, listings: pl.DataFrame) -> pl.DataFrame:
        listings = as_table(listings)
        why = reasons(listings, self.contributions(listings))
        return why.to_frame().with_columns(cluster=self.cluster_of(listings))

    def flags(self, listings: pl.DataFrame) -> list[Flag]:
        return self.support_.flags(listings)

    def hazard_error(self, loans: pl.DataFrame, lifetimes: Lifetimes) -> np.ndarray:
        return self.support_.hazard_error(loans, lifetimes)

    def cluster_of(self, loans: pl.DataFrame) -> np.ndarray:
        encoder = self.design_.encoder
        return self.design_.clusters.log_densities(encoder.transform(encoder.table(loans))).argmax(axis=0)

    def contributions(self, loans: Any) -> Contributions:
        """What each column adds to the log of each loan's lifetime PD, against `reference_loan_`."""
        loans = as_table(loans)
        explain = partial(contributions, reference=self.reference_loan_, design=self.design_, members=self.members_)
        with single_threaded():
            blocks = threaded(explain, [loans[rows] for rows in slices(loans.height, BLOCK)])
        return Contributions(*(pl.concat(parts) for parts in zip(*blocks, strict=True)))

    def state(self) -> dict[str, Any]:
        weights = {name: np.stack([member.get_buffer(name) for member in self.members_]) for name in Experts.WEIGHTS}
        return {
            "settings": self.get_params(),
            "design": self.design_.state(),
            "support": self.support_.state(),
            **weights,
            "reference_loan": self.reference_loan_,
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["settings"])
        model.design_, model.support_ = Design.restore(state["design"]), Support(**state["support"])
        weights = zip(*(torch.tensor(state[name]) for name in Experts.WEIGHTS), strict=True)
        model.members_, model.reference_loan_ = [Experts(*member) for member in weights], state["reference_loan"]
        return model


def _fit_member(design: Design, choice: Choice, device: Device, share: Share) -> Experts:
    return fit_experts(TrainingSet.of(share.loans, design, device), choice, share.seed)
