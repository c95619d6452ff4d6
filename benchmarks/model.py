"""Clustering, fitting, scoring and drift, each beside its peer. Both sides learn from the same closed loans."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

from benchmarks import peers
from benchmarks.books import SIZES, marketplace, simulated_book
from benchmarks.harness import Row, timed
from lendfolio import Bundle, DefaultModel
from lendfolio.loans import cashflows, observe
from lendfolio.loans.schema import OUTCOMES
from lendfolio.monitoring import drift
from lendfolio.reading import read_loans
from lendfolio.risk.baseline import BaselineHazard
from lendfolio.risk.capacity import hidden_units, with_cliffs
from lendfolio.risk.clusters import Clusters
from lendfolio.risk.design import Design
from lendfolio.risk.encoder import Encoder
from lendfolio.risk.experts import Experts
from lendfolio.risk.fitting import fit_experts
from lendfolio.risk.prior import Choice
from lendfolio.risk.search import search
from lendfolio.risk.training_set import TrainingSet
from lendfolio.settings.model import ModelSettings

MOST_HELD_OUT = 60_000
SHIFTS = {"annual_income": 1.25, "debt_to_income": 1.15, "credit_score": 0.985, "open_accounts": 1.2}


def measure(quick: bool) -> list[Row]:
    return [row for loans in SIZES[: 1 if quick else 3] for row in _compare(_closed_book(loans), f"{loans:,} loans")]


def measure_book(path: Path) -> list[Row]:
    book = observe(read_loans(path).loans)
    return _compare(book, f"{book.height:,} real loans")


def _closed_book(loans: int) -> pl.DataFrame:
    ended = marketplace(loans).book(date(2031, 1, 1)).select("status", "snapshot_date", *OUTCOMES)
    return observe(read_loans(simulated_book(loans)).loans.with_columns(ended))


def _compare(whole: pl.DataFrame, size: str) -> list[Row]:
    whole, held_out = whole.sort("issue_date", maintain_order=True), min(whole.height // 3, MOST_HELD_OUT)
    book, later = whole.head(-held_out), whole.tail(held_out)
    repeats, encoder = 7 if book.height < 50_000 else 3 if book.height < 200_000 else 1, Encoder.fit(book)
    clusters, clustering = _cluster(book, later, encoder, repeats)
    design = Design(encoder, clusters, BaselineHazard.of(book))

    features, unseen = (peers.for_trees(encoder.table(loans).to_pandas()) for loans in (book, later))
    defaulted, truth = ((loans["status"] == "defaulted").to_numpy() for loans in (book, later))
    ours = timed(lambda: _one_fit(book, design), repeats)
    design, member = ours.result
    trees = timed(lambda: peers.trees(features, defaulted), repeats)
    chances = design.lifetimes(later, [member]).pd, trees.result.predict_proba(unseen)[:, 1]
    fitting = Row("one fit", "", ours, "LightGBM", trees, _aucs(truth, *chances))

    searching = timed(lambda: search(book, design, ModelSettings())[0])
    folds = timed(lambda: DefaultModel(experts=2, penalty=1).fit_ensemble(book, encoder, clusters))
    bundle = Bundle.around(folds.result, book)[0]
    earnings = peers.trees(features, cashflows.as_return(cashflows.cash_received(book, 0.01), book))
    scoring = Row(
        "score pd and return",
        "",
        timed(lambda: bundle.value(book).height, repeats),
        "LightGBM",
        timed(lambda: len(trees.result.predict_proba(features)) + len(earnings.predict(features)), repeats),
        _aucs(truth, bundle.value(later)["pd"], chances[1]),
    )
    apart = [Row("search", "", searching, quality=str(searching.result)), Row("validation and five folds", "", folds)]
    rows = [clustering, fitting, *apart, scoring, _drift(book.select(encoder.required), later.select(encoder.required))]
    return [replace(row, size=size) for row in rows]


def _one_fit(book: pl.DataFrame, design: Design) -> tuple[Design, Experts]:
    """With the capacity that the book would be given."""
    design = with_cliffs(book, replace(design, encoder=Encoder.fit(book)), ModelSettings())
    return design, fit_experts(TrainingSet.of(book, design), Choice(units=hidden_units(book, ModelSettings())))


def _cluster(book: pl.DataFrame, later: pl.DataFrame, encoder: Encoder, repeats: int) -> tuple[Clusters, Row]:
    """Ours also encodes the loans and chooses the count, which the peer is given."""
    ours = timed(lambda: Clusters.fit(book, encoder), repeats)
    clusters: Clusters = ours.result

    def points(loans: pl.DataFrame) -> np.ndarray:
        parts = [encoder.transform(encoder.table(part))[clusters.slopes] for part in loans.iter_slices(100_000)]
        return np.ascontiguousarray(np.hstack(parts).T, float)

    seen = points(book)
    peer = timed(lambda: peers.mixture(seen, len(clusters)), repeats)
    fit = logsumexp(clusters.log_densities(encoder.transform(encoder.table(later))), axis=0).mean()
    quality = f"held-out nats a loan: {fit:.3f} against {peer.result.score(points(later)):.3f}"
    return clusters, Row("cluster", "", ours, "GaussianMixture", peer, quality)


def _drift(history: pl.DataFrame, later: pl.DataFrame) -> Row:
    """Listings are drawn from the history itself, so only the planted shifts are real."""
    listings = history.sample(later.height, with_replacement=True, seed=1)
    listings = listings.with_columns(pl.col(name) * factor for name, factor in SHIFTS.items())
    frames = history.to_pandas(), listings.to_pandas()
    drift(history.head(100), listings.head(100))  # neither side pays for importing Evidently
    ours, peer = timed(lambda: drift(history, listings)), timed(lambda: peers.drift_report(*frames))
    failed = (test["metric_config"]["params"] for test in peer.result.dict()["tests"] if test["status"] == "FAIL")
    found = (
        {column["column"] for column in ours.result["columns"] if column["drifted"]},
        {params["column"] for params in failed if "column" in params},
    )
    quality = " against ".join(f"{len(it & SHIFTS.keys())} found, {len(it - SHIFTS.keys())} false" for it in found)
    return Row("drift", "", ours, "Evidently's default report", peer, f"of {len(SHIFTS)} shifts, {quality}")


def _aucs(truth: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> str:
    return f"AUC on later loans {roc_auc_score(truth, ours):.4f} against {roc_auc_score(truth, theirs):.4f}"
