"""What each part of the model adds, on random quarters of some closed loans.

python -m benchmarks.parts [--book FILE | --loans COUNT] [--quarters COUNT]
"""

from datetime import date
from pathlib import Path
from typing import Any

import click
import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks import peers
from lendfolio import Bundle, DefaultModel
from lendfolio.loans import Positions, cashflows, observe
from lendfolio.reading import read_loans
from lendfolio.reports.tables import table
from lendfolio.simulator import Marketplace
from lendfolio.valuation.fusion import Valuer

Figures = dict[str, tuple[float, float]]
WITHOUT: dict[str, dict[str, int]] = {
    "Lendfolio": {},
    "without clusters": {"clusters": 1},
    "without the gate: one expert": {"experts": 1},
    "without hidden units and cliffs": {"hidden_units": 0},
    "without all of those": {"clusters": 1, "experts": 1, "hidden_units": 0},
}
LEAVES, MOST_TREES, PATIENCE = (8, 16, 32), 2000, 50
MOST_WITH_BIDS = 100_000


def tuned_trees(features: Any, defaulted: np.ndarray) -> Any:
    """The leaves and the number of trees are chosen on a fifth of the training loans. It then learns from all."""
    apart, tried = np.arange(len(defaulted)) % 5 == 0, {}
    settings = peers.TREES | {"learning_rate": 0.05, "n_estimators": MOST_TREES, "verbose": -1}
    watched = {"eval_X": features[apart], "eval_y": defaulted[apart]}
    for leaves in LEAVES:
        trees = lightgbm.LGBMClassifier(**settings | {"num_leaves": leaves})
        stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
        trees.fit(features[~apart], defaulted[~apart], **watched, callbacks=[stopping])
        tried[trees.best_score_["valid_0"]["binary_logloss"]] = trees
    best = tried[min(tried)]
    return best.set_params(n_estimators=best.best_iteration_).fit(features, defaulted)


def default_parts(book: pl.DataFrame, held_out: np.ndarray) -> tuple[DefaultModel, Figures]:
    defaulted = (book["status"] == "defaulted").to_numpy()
    models = {name: DefaultModel(**settings).fit(book.filter(~held_out)) for name, settings in WITHOUT.items()}
    chances = {name: model.predict_proba(book.filter(held_out))[:, 1] for name, model in models.items()}
    features = peers.for_trees(models["Lendfolio"].design_.encoder.table(book).to_pandas())  # with our ratios
    for name, fit in {"LightGBM": peers.trees, "LightGBM, tuned": tuned_trees}.items():
        chances[name] = fit(features[~held_out], defaulted[~held_out]).predict_proba(features[held_out])[:, 1]
    truth = defaulted[held_out]
    return models["Lendfolio"], {name: (roc_auc_score(truth, it), log_loss(truth, it)) for name, it in chances.items()}


def kernel_parts(model: DefaultModel, book: pl.DataFrame, held_out: np.ndarray, bids: pl.DataFrame | None) -> Figures:
    """Each kernel alone, as a correction to the return that the hazards imply."""
    bundle, past = Bundle.around(model, book.filter(~held_out), bids)
    later = book.filter(held_out)
    lifetimes = model.lifetimes(later)
    implied, variance = Positions.listed(later).prospects(lifetimes, bundle.economics).return_moments()
    sources = later.select("loan_id", pd=lifetimes.pd, implied_return=implied, implied_variance=variance)
    if bundle.investors and bids is not None:
        sources = sources.join(bundle.investors.scores(later, bids), "loan_id", "left", maintain_order="left")
    forecasts = {"no kernel": implied}
    with np.errstate(invalid="ignore"):  # a loan without bids gets no risk from the investors' kernels alone
        forecasts |= {name: Valuer.fit(past, sources=[name]).predict(sources)[0] for name in bundle.valuer.sources}
    forecasts["all kernels"] = bundle.valuer.predict(sources)[0]
    earned = cashflows.as_return(cashflows.cash_received(later, bundle.economics.service_fee), later)
    return {
        name: (1 - np.mean((earned - it) ** 2) / earned.var(), earned[it > np.quantile(it, 0.9)].mean())
        for name, it in forecasts.items()
    }


def averaged(by_quarter: list[Figures], style: str) -> list[list[str]]:
    means = {name: np.mean([figures[name] for figures in by_quarter], axis=0) for name in by_quarter[0]}
    return [[name, *(format(mean, style) for mean in pair)] for name, pair in means.items()]


@click.command(help=__doc__)
@click.option("--book", "path", type=click.Path(exists=True, path_type=Path), help="A book of closed loans.")
@click.option("--loans", default=MOST_WITH_BIDS, help="Otherwise, simulate this many.")
@click.option("--quarters", type=click.IntRange(1, 4), default=4, help="How many are held out in turn.")
def main(path: Path | None, loans: int, quarters: int) -> None:
    market = Marketplace(loans=loans, listings=0, months=96, bids_per_loan=10, seed=8)
    book = observe(read_loans(path).loans if path else market.book(date(2031, 1, 1)))
    bids = None if path or loans > MOST_WITH_BIDS else market.bids()
    quarter, defaults, kernels = np.random.default_rng(20).integers(4, size=book.height), [], []
    for held_out in (quarter == index for index in range(quarters)):
        model, figures = default_parts(book, held_out)
        defaults.append(figures)
        kernels.append(kernel_parts(model, book, held_out, bids))
    print(f"{book.height:,} {'real' if path else 'simulated'} loans")
    print(table(["Model", "AUC", "Log loss"], averaged(defaults, ".4f")))
    print(table(["Valuation", "Variance explained", "Best tenth earned"], averaged(kernels, ".2%")))


if __name__ == "__main__":
    main()
