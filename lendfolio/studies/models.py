"""The comparison of Makokha et al. (2024): classifiers of default with and without clustering, on later loans."""

import time
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from lendfolio.errors import InputError
from lendfolio.loans.arrays import Floats
from lendfolio.loans.timeline import RUNNING, month
from lendfolio.parallel import Mapper
from lendfolio.risk.clusters import Clusters
from lendfolio.risk.encoder import Encoder
from lendfolio.risk.guards import fit_encoder
from lendfolio.risk.holdout import split_by_time
from lendfolio.risk.model import DefaultModel
from lendfolio.risk.sample import MIN_DEFAULTS, learning_sample
from lendfolio.settings.history import HistorySettings
from lendfolio.settings.model import ModelSettings
from lendfolio.studies import inputs
from lendfolio.studies.classification import Estimate, change_in_squared_error, classification_scores
from lendfolio.studies.classifiers import SVM_ROWS, Prototypes, peers
from lendfolio.studies.strategy import as_listings
from lendfolio.studies.study import Study

OURS, CONSTANT = "Lendfolio", "The same chance for every loan"
PLAIN, POSTERIORS, PROTOTYPES = VARIANTS = "Without clustering", "With cluster posteriors", "On cluster prototypes"
MOST_EARLIER, MOST_LATER = 100_000, 50_000
STILL_CLOSED = 0.01  # a book with no more than this share running is judged over whole lives
FORMATS = {
    **dict.fromkeys(("accuracy", "precision", "recall", "F1", "AUC"), ".3f"),
    **dict.fromkeys(("accuracy ±", "precision ±", "recall ±", "F1 ±", "AUC ±"), ".3f"),
    **dict.fromkeys(("MSE", "MSE ±", "log loss", "log loss ±"), ".4f"),
    **dict.fromkeys(("posteriors", "prototypes"), "+.2%"),
    **dict.fromkeys(("posteriors ±", "prototypes ±"), ".2%"),
    "seconds": ".1f",
}


def compare_models(
    loans: Any,
    start: date | None = None,
    *,
    history: HistorySettings | None = None,
    model: ModelSettings | None = None,
    mapper: Mapper = map,
) -> Study:
    """Learn from the loans before `start` and judge on the rest: by default, the last quarter of the defaults."""
    history, model = history or HistorySettings(), model or ModelSettings()
    sample = learning_sample(inputs.issued_loans(loans), history)
    book, horizon = _labelled(sample.book, history)
    if start:
        whole = book.filter(pl.col("issue_date") < start), book.filter(pl.col("issue_date") >= start)
    else:
        whole = split_by_time(book)
    earlier, later = (
        part.sample(min(part.height, most), seed=model.seed, shuffle=True)
        for part, most in zip(whole, (MOST_EARLIER, MOST_LATER), strict=True)
    )
    for name, part in {"earlier": earlier, "later": later}.items():
        if min(defaults := int(part["label"].sum()), part.height - defaults) < MIN_DEFAULTS:
            raise InputError(
                f"The {name} part has {part.height:,} loans whose outcome is known, with {defaults:,} defaults. "
                f"A comparison needs {MIN_DEFAULTS} of each outcome on both sides. Move the start, or add older loans."
            )

    contest = Contest.of(earlier, as_listings(later), horizon, model)
    entries = [(variant, name) for variant in VARIANTS for name in (*peers(model.seed), OURS)]
    answers = dict(zip(entries, mapper(partial(Contest.run, contest), entries), strict=True))
    answers[PLAIN, CONSTANT] = np.full(later.height, earlier["label"].mean()), 0.0
    defaulted = later["label"].to_numpy()
    figures = {entry: classification_scores(defaulted, chance) for entry, (chance, _) in answers.items()}

    tables = {
        caption: pl.DataFrame(
            {"model": name, **_with_margins(found), "seconds": answers[variant, name][1]}
            for (variant, name), found in figures.items()
            if variant == caption
        )
        for caption in VARIANTS
    }
    tables["Change in squared error from clustering"] = pl.DataFrame(
        {"model": name}
        | _with_margins(
            {
                column: change_in_squared_error(defaulted, answers[PLAIN, name][0], answers[variant, name][0])
                for column, variant in {"posteriors": POSTERIORS, "prototypes": PROTOTYPES}.items()
            }
        )
        for variant, name in entries
        if variant == PLAIN
    )
    notes = [*inputs.provenance(book, sample.correction), *contest.notes(defaulted)]
    if (total := sum(part.height for part in whole)) > earlier.height + later.height:
        notes.append(f"Those loans are a random sample of the {total:,} that could be used.")
    return Study("models", "Default models on later loans", notes, tables, FORMATS)


@dataclass(frozen=True)
class Contest:
    earlier: pl.DataFrame
    listings: pl.DataFrame
    horizon: int | None  # months within which a default counts
    settings: ModelSettings
    encoder: Encoder
    clusters: Clusters
    prototypes: Prototypes

    @classmethod
    def of(cls, earlier: pl.DataFrame, listings: pl.DataFrame, horizon: int | None, settings: ModelSettings) -> Self:
        encoder = fit_encoder(earlier, None, settings.exclude_features, settings.confirmed_features)
        clusters = Clusters.fit(earlier, encoder, settings.clusters, settings.seed)
        prototypes = Prototypes.of(_matrix(earlier, encoder), earlier["label"].to_numpy(), settings.seed)
        return cls(earlier, listings, horizon, settings, encoder, clusters, prototypes)

    def run(self, entry: tuple[str, str]) -> tuple[Floats, float]:
        """One model's chances of default for the later loans, and the seconds that it took."""
        started, (variant, name) = time.perf_counter(), entry
        with threadpool_limits(1):  # so that the sums are the same on any machine
            chance = self._ours(variant) if name == OURS else self._peer(variant, name)
        return chance.astype(float), time.perf_counter() - started

    def _peer(self, variant: str, name: str) -> Floats:
        clusters = self.clusters if variant == POSTERIORS else None
        rows = self.earlier
        weight: Floats = np.ones(rows.height)
        if variant == PROTOTYPES:
            rows, weight = rows[self.prototypes.rows], self.prototypes.weights
        if name == "SVM":
            rows, weight = rows.head(SVM_ROWS), weight[:SVM_ROWS]
        x, y = _matrix(rows, self.encoder, clusters), rows["label"].to_numpy()
        # Weights average one, or a few hundred prototypes would be trusted like all the loans behind them.
        fitted = peers(self.settings.seed)[name].fit(x, y, sample_weight=weight / weight.mean())
        return fitted.predict_proba(_matrix(self.listings, self.encoder, clusters))[:, 1]

    def _ours(self, variant: str) -> Floats:
        book, clusters = self.earlier, self.clusters
        if variant != POSTERIORS:
            clusters = Clusters.fit(book, self.encoder, 1, self.settings.seed)
        if variant == PROTOTYPES:
            book = book[np.repeat(self.prototypes.rows, self.prototypes.weights.round().astype(int))]
        model = DefaultModel(**dict(self.settings)).fit_ensemble(book, self.encoder, clusters)
        chances = model.summarise(
            self.listings, lambda _, lifetimes: pl.DataFrame({"pd": lifetimes.default[:, : self.horizon].sum(axis=1)})
        )
        return chances["pd"].to_numpy()

    def notes(self, defaulted: np.ndarray) -> list[str]:
        notes = [
            f"Each model learns from {self.earlier.height:,} loans and is judged on {self.listings.height:,} issued "
            f"from {self.listings.select(pl.min('issue_date')).item():%B %Y} on, of which {defaulted.mean():.1%} "
            "defaulted. All see the same features, none recorded after listing, and no class is resampled or weighted.",
            f"Accuracy, precision, recall and F1 call a loan a default at a chance above one half. Calling none a "
            f"default is {1 - defaulted.mean():.1%} accurate. MSE is the mean squared error of the chance.",
            f"Posteriors are those of a Gaussian mixture of {len(self.clusters)} clusters, added to the features; "
            f"with them, {OURS} is the model that training gives. Prototypes replace the loans by "
            f"the most typical one, weighted, in each of {len(self.prototypes.rows):,} clusters of one outcome.",
            "± is half a 95% interval. Seconds are for fitting and scoring, after the clustering.",
        ]
        if self.horizon:
            notes.append(
                f"Many loans are still running, so a default counts only within {self.horizon} months, among loans old "
                f"enough for that to be known. {OURS} also learns from their later months, as a classifier cannot."
            )
        if self.earlier.height > SVM_ROWS:
            notes.append(f"The SVM learns from a random {SVM_ROWS:,} loans, because its cost grows with their square.")
        return notes


def _labelled(book: pl.DataFrame, history: HistorySettings) -> tuple[pl.DataFrame, int | None]:
    """The loans with a `label`. Choosing the closed ones of a live book would choose its early defaults."""
    defaulted = pl.col("default_chance") > 0.5
    if book.select(RUNNING.mean()).item() <= STILL_CLOSED:
        return book.with_columns(label=defaulted.cast(pl.Int64)), None
    is_known = month("snapshot_date").max() - month("issue_date") >= inputs.SEASONED + history.charge_off_lag
    label = defaulted & (pl.col("months_paid") < inputs.SEASONED)
    return book.filter(is_known).with_columns(label=label.cast(pl.Int64)), inputs.SEASONED


def _matrix(loans: pl.DataFrame, encoder: Encoder, clusters: Clusters | None = None) -> Floats:
    """Loans × features: normal scores and indicators, without the bends that are part of our own model."""
    design = encoder.transform(encoder.table(loans))
    plain = design[[column.kind != "bend" for column in encoder.columns]]
    return np.vstack([plain, *([clusters.posteriors(design)] if clusters else [])]).T.astype(float)


def _with_margins(estimates: dict[str, Estimate]) -> dict[str, float]:
    row: dict[str, float] = {}
    for name, (value, margin) in estimates.items():
        row |= {name: value, f"{name} ±": margin}
    return row
