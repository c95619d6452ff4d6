from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

from lendfolio import Bundle, DefaultModel
from lendfolio.risk import metrics
from lendfolio.settings.history import HistorySettings
from lendfolio.simulator import Shock

LAST_DAY = date(2031, 1, 1)  # by when every simulated loan has ended


def test_a_live_book_gives_whole_life_chances_that_come_true(fitted, market):
    """A third of the loans are still running, and the closed ones alone would overstate the risk."""
    ended, closed = market.book(LAST_DAY), market.book().filter(pl.col("status").is_in(["repaid", "defaulted"]))
    defaulted, chance = (ended["status"] == "defaulted").to_numpy(), fitted.value(ended, out_of_fold=True)["pd"]
    assert chance.mean() == pytest.approx(defaulted.mean(), rel=0.1)
    assert (closed["status"] == "defaulted").mean() > 1.1 * defaulted.mean()
    assert roc_auc_score(defaulted, chance) > 0.65


def test_cluster_posteriors_match_scikit_learn(fitted, market):
    design = fitted.model.design_
    encoded = design.encoder.transform(design.encoder.table(market.open_listings()))
    mixture = GaussianMixture(len(design.clusters))
    mixture.weights_, mixture.means_ = design.clusters.weights, design.clusters.means
    mixture.precisions_cholesky_ = design.clusters.precision_factors
    expected = mixture.predict_proba(encoded[design.clusters.slopes].T.astype(float))
    assert pytest.approx(expected, abs=1e-5) == design.clusters.posteriors(encoded).T


def test_a_late_loan_counts_in_the_auc_and_the_brier_score_by_its_chance():
    rng = np.random.default_rng(0)
    defaulted, chance = rng.choice([0, 0, 0.35, 0.8, 1], 300), rng.integers(1, 20, 300) / 20
    pairs = defaulted[:, None] * (1 - defaulted)
    ranked_right = np.sign(chance[:, None] - chance) / 2 + 0.5
    assert metrics.auc(defaulted, chance) == pytest.approx((pairs * ranked_right).sum() / pairs.sum())
    squares = defaulted * (1 - chance) ** 2 + (1 - defaulted) * chance**2
    assert metrics.brier(defaulted, chance) == pytest.approx(squares.mean())


@settings(max_examples=4)
@given(st.integers(0, 1000), st.dates(date(2023, 1, 1), date(2023, 12, 31)))
def test_nothing_after_the_as_of_date_changes_a_score(market, quick, seed, as_of):
    book, rng = market.book().gather_every(3), np.random.default_rng(seed)
    was_paying = pl.col("last_payment_date") > as_of
    rewritten = book.with_columns(
        status=pl.when(was_paying)
        .then(pl.Series(rng.choice(["repaid", "defaulted", "late", "current"], book.height)))
        .otherwise("status"),
        last_payment_date=pl.when(was_paying).then(date(2024, 6, 1)).otherwise("last_payment_date"),
        **{
            name: pl.when(was_paying).then(pl.Series(rng.uniform(0, 9000, book.height))).otherwise(name)
            for name in ("paid", "recoveries", "balance")
        },
        annual_income=pl.when(pl.col("issue_date") > as_of).then(1.0).otherwise("annual_income"),
    )
    first, second = (
        Bundle.fit(loans, history=HistorySettings(as_of=as_of), model=quick).score(market.open_listings())
        for loans in (book, rewritten)
    )
    assert first.equals(second)


def test_it_is_a_scikit_learn_estimator_that_takes_pandas(market, quick):
    loans, listings = market.book().gather_every(3), market.open_listings()
    model = DefaultModel(**dict(quick))
    from_pandas = clone(model).fit(loans.to_pandas()).predict_proba(listings.to_pandas())
    assert from_pandas.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(from_pandas, model.fit(loans).predict_proba(listings))


def test_an_unseen_term_continues_the_curve_and_is_flagged(fitted, market):
    longer = market.open_listings().with_columns(term_months=pl.lit(84, pl.Int32))
    assert fitted.model.lifetimes(longer).hazards()[0].min() > 0
    assert fitted.score(longer)["flags"].str.contains("term in months is 84").all()


def test_reasons_name_what_moved_the_risk(fitted, market):
    scores = fitted.score(market.open_listings().with_columns(annual_income=12_000))  # whole, unlike the history's
    assert scores["reasons"].str.count_matches("risk\\)").max() == 4
    assert scores["reasons"].str.contains("annual income: 12,000 (raises risk)", literal=True).mean() > 0.9


def test_the_card_says_when_eras_disagree(fitted, market, quick):
    shocked = replace(market, shock=Shock(date(2022, 7, 1), 3, new_loans_only=True))
    eras = Bundle.fit(shocked.book(), model=quick).card["eras"]
    assert "2022-04" < eras["from"] < "2022-11"
    assert fitted.card["eras"] is None
