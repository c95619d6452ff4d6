from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from lendfolio import Bundle, DefaultModel
from lendfolio.loans import observe
from lendfolio.loans.cashflows import as_return, cash_received
from lendfolio.settings.history import HistorySettings
from lendfolio.simulator import Marketplace
from lendfolio.storage import retrieve, store
from lendfolio.studies.strategy import as_listings
from lendfolio.valuation.fusion import SOURCES, Valuer

FUSIONS = ["residual", "fitted", "correlation"]


def past(count=1500, seed=0, insight=0.02, bias=0.0, spread=0.05):
    """Returns stand `bias` above the implied ones, plus `insight` for each unit of `composition`."""
    rng = np.random.default_rng(seed)
    chance, composition = rng.beta(2, 9, count), rng.standard_normal(count)
    implied = 0.08 - 0.1 * chance + rng.normal(0, 0.02, count)
    truth = implied + bias + insight * composition
    columns = {"pd": chance, "implied_return": implied, "composition": composition, "truth": truth}
    return pl.DataFrame(columns | {"return": rng.normal(truth, spread)}).with_columns(
        implied_variance=0.05**2, return_variance=0.0
    )


def test_correlation_fusion_is_the_paper_s_weighted_mean_and_deviation():
    loans, listings = past().with_columns(return_variance=pl.col("pd") / 100), past(40, seed=1)
    valuer, earned = Valuer.fit(loans, "correlation"), loans["return"].to_numpy()
    weights = 0
    for name, source in valuer.sources.items():
        x, new = loans[SOURCES[name]].to_numpy(), listings[SOURCES[name]].to_numpy()
        kernel = np.exp(-0.5 * ((new[:, None] - x) / source.kernel.bandwidth) ** 2)
        weights += abs(np.corrcoef(x, earned)[0, 1]) * kernel / kernel.sum(axis=1, keepdims=True)
    weights /= weights.sum(axis=1, keepdims=True)
    mean = weights @ earned
    variance = (weights * ((earned - mean[:, None]) ** 2 + loans["return_variance"].to_numpy())).sum(axis=1)
    assert valuer.sources["borrower"].correlation < 0
    assert np.array(valuer.predict(listings)) == pytest.approx(np.array([mean, np.sqrt(variance)]), abs=1e-4)


def test_the_default_fusion_is_nearest_the_truth():
    listings = past(seed=1)
    errors = [
        np.std(Valuer.fit(past(5000), fusion).predict(listings)[0] - listings["truth"].to_numpy()) for fusion in FUSIONS
    ]
    assert errors[0] < errors[1] / 2
    assert errors[1] < errors[2]


def test_residual_fusion_corrects_a_model_s_level_and_spread():
    listings = past(seed=1, insight=0, bias=-0.02)
    mean, risk = Valuer.fit(past(20_000, insight=0, bias=-0.02, spread=0.1)).predict(listings)
    assert np.abs(mean - listings["truth"].to_numpy()).mean() < 0.002
    assert np.median(risk) == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_a_source_of_noise_hardly_moves_a_value(seed):
    loans, listings = past(5000, seed, insight=0), past(seed=9)
    with_noise, without = (Valuer.fit(table).predict(listings)[0] for table in (loans, loans.drop("composition")))
    assert np.std(with_noise - without) < 0.0015


@pytest.mark.parametrize("fusion", FUSIONS)
def test_a_listing_without_bids_is_valued_from_the_other_sources(fusion):
    valuer, listings = Valuer.fit(past(), fusion), past(50, seed=1)
    some = listings.with_columns(composition=pl.when(pl.int_range(50) >= 25).then("composition"))
    others = replace(valuer, sources={name: valuer.sources[name] for name in ("borrower", "value")})
    values = np.array(valuer.predict(some))
    assert values[:, :25] == pytest.approx(np.array(others.predict(listings[:25])))
    assert values[:, 25:] == pytest.approx(np.array(valuer.predict(listings[25:])))


@pytest.mark.parametrize("fusion", FUSIONS)
def test_odd_histories_and_listings_get_finite_values(fusion, tmp_path):
    listings = past(5, seed=1).with_columns(pd=pl.Series([0.0, 1.0, 0.2, 0.2, 0.2]), composition=1e9)
    few_bids = past().with_columns(composition=pl.when(pl.int_range(pl.len()) < 5).then("composition"))
    assert "investors" not in Valuer.fit(few_bids, fusion).sources
    for loans in (few_bids, past(10), past().with_columns(pl.lit(0.05).alias("return"), pd=0.1)):
        valuer = Valuer.fit(loans, fusion)
        assert np.isfinite(valuer.predict(listings)).all()
    store(valuer.state(), tmp_path)
    assert np.array_equal(Valuer.restore(retrieve(tmp_path)).predict(listings), valuer.predict(listings))


@pytest.fixture(scope="module")
def gain_from_bids():
    """What the best quarter of two later years' loans earns with bids above without, and the standard error."""
    market, history = (
        Marketplace(loans=60_000, listings=0, months=72, bids_per_loan=15),
        HistorySettings(as_of=date(2022, 12, 31)),
    )
    loans = market.book(date(2031, 1, 1))
    book, later = observe(loans, history), observe(loans.filter(pl.col("issue_date") > history.as_of))
    model, earned = (
        DefaultModel(clusters=1, experts=1, penalty=1, folds=2).fit(book),
        as_return(cash_received(later, 0.01), later),
    )

    def best_quarter(bids):
        expected = Bundle.around(model, book, bids)[0].value(as_listings(later), bids)["expected_return"]
        return (expected.rank("ordinal") > 0.75 * later.height).to_numpy()

    def gain(skill):
        swapped = best_quarter(replace(market, investor_skill=skill).bids()) * 1.0 - best_quarter(None)
        each = 4 * swapped * (earned - earned.mean())
        return each.mean(), each.std() / later.height**0.5

    return gain


def test_informed_investors_raise_the_return(gain_from_bids):
    gain, error = gain_from_bids(skill=1)
    assert gain > 2 * error


def test_random_investors_change_nothing(gain_from_bids):
    gain, error = gain_from_bids(skill=0)
    assert abs(gain) <= 2 * error
