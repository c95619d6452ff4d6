from datetime import date

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

from lendfolio.errors import InputError
from lendfolio.loans import observe
from lendfolio.settings.history import HistorySettings
from lendfolio.studies import compare_models
from lendfolio.studies.classification import change_in_squared_error, classification_scores
from lendfolio.studies.classifiers import LinearExperts, Prototypes
from lendfolio.studies.models import VARIANTS, _labelled


def test_the_margins_are_those_of_a_bootstrap():
    rng = np.random.default_rng(0)
    chance = rng.beta(1, 2, 2000).round(2).clip(0.01, 0.99)
    defaulted, blunter = (rng.random(2000) < chance).astype(int), (chance + 0.33) / 2

    def estimates(rows):
        change = change_in_squared_error(defaulted[rows], chance[rows], blunter[rows])
        return np.array([*classification_scores(defaulted[rows], chance[rows]).values(), change])

    resampled = np.array([estimates(rng.integers(2000, size=2000))[:, 0] for _ in range(150)])
    assert estimates(slice(None))[:, 1] == pytest.approx(1.96 * resampled.std(axis=0), rel=0.2)


def test_the_scores_of_a_worked_example():
    scores = classification_scores(np.array([1, 1, 1, 0, 0]), np.array([0.9, 0.4, 0.3, 0.6, 0.1]))
    expected = {"accuracy": 0.4, "precision": 0.5, "recall": 1 / 3, "F1": 0.4, "MSE": 1.23 / 5, "AUC": 4 / 6}
    assert {name: scores[name].value for name in expected} == pytest.approx(expected)


@threadpool_limits.wrap(1)
def test_linear_experts_find_two_regimes_that_one_line_cannot():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (20_000, 2))
    truth = 0.5 + 0.4 * x[:, 1] * np.sign(x[:, 0])
    y = rng.random(len(x)) < truth
    one, three = (np.mean((LinearExperts(count).fit(x, y).predict_proba(x)[:, 1] - truth) ** 2) for count in (1, 3))
    assert three < one / 3


def test_prototypes_keep_each_outcome_s_weight():
    rng = np.random.default_rng(0)
    y = (rng.random(1000) < 0.1).astype(int)
    rows, weights = Prototypes.of(rng.standard_normal((1000, 4)), y, seed=0)
    assert len(rows) < 60
    assert np.bincount(y[rows], weights) == pytest.approx(np.bincount(y))


@pytest.mark.parametrize("as_of", [None, date(2024, 6, 30)])
def test_a_live_book_s_labels_are_those_that_it_ends_with(market, closed, as_of):
    history = HistorySettings(as_of=as_of)
    live, horizon = _labelled(observe(market.book(), history), history)
    ended = observe(closed).head(live.height)
    assert (horizon, _labelled(ended, history)[1]) == (12, None)
    assert live["loan_id"].equals(ended["loan_id"])
    assert live["label"].to_list() == ((ended["status"] == "defaulted") & (ended["months_paid"] < 12)).to_list()


def test_every_model_in_every_variant_with_any_mapper(closed, quick, pickling_mapper, assert_same):
    loans, start = closed.gather_every(2), date(2023, 9, 1)
    study = compare_models(loans, start, model=quick)
    assert_same(study, compare_models(loans, start, model=quick, mapper=pickling_mapper))
    assert [study.tables[variant].height for variant in VARIANTS] == [9, 8, 8]
    plain = {row["model"]: row for row in study.tables[VARIANTS[0]].to_dicts()}
    later = loans.filter(pl.col("issue_date") >= start)["status"]
    constant = plain.pop("The same chance for every loan")
    assert (constant["accuracy"], constant["AUC"]) == pytest.approx(((later == "repaid").mean(), 0.5))
    assert constant["accuracy ±"] == pytest.approx(
        1.96 * (later == "repaid").cast(int).std() / len(later) ** 0.5, rel=0.15
    )
    assert all(0.6 < plain[name]["AUC"] < 0.8 for name in ("Lendfolio", "Logistic regression", "Random forest"))
    change = study.tables["Change in squared error from clustering"].row(0, named=True)
    assert change["prototypes"] == pytest.approx(
        study.tables[VARIANTS[2]]["MSE"][0] / plain[change["model"]]["MSE"] - 1
    )
    assert "simulated" in study.notes[0]


def test_a_start_with_nothing_after_it(closed):
    with pytest.raises(InputError, match="later part has 0 loans"):
        compare_models(closed, date(2030, 1, 1))
