import math

import numpy as np
import polars as pl
import pytest
from evidently import Run
from scipy import stats

from lendfolio.monitoring import drift, drift_report
from lendfolio.monitoring.comparisons import comparisons
from lendfolio.monitoring.snapshot import scores_of

RANDOM = np.random.default_rng


def levels(random, rows, shares):
    return pl.DataFrame({"state": random.choice(len(shares), rows, p=np.divide(shares, sum(shares)))}).cast(pl.String)


def numbers(random, rows):
    return pl.DataFrame({f"extra_{at}": random.lognormal(size=rows) for at in range(5)})


@pytest.mark.parametrize(
    ("past", "listed", "shares"),
    [(500, 2000, [1] * 50), (30, 30, [1] * 5), (2000, 31, 1 / np.arange(1, 80) ** 2)],
    ids=["even levels", "few rows", "rare levels"],
)
def test_chance_passes_a_categorys_threshold_no_more_often_than_stated(past, listed, shares):
    random, trials, stated = RANDOM(0), 300, 0.05
    asked = [comparisons(*(levels(random, rows, shares) for rows in (past, listed)), stated)[0] for _ in range(trials)]
    assert sum(it.distance >= it.threshold for it in asked) <= stats.binom.ppf(0.99, trials, stated)


def test_the_p_value_of_two_levels_is_fishers():
    before, now = (pl.DataFrame({"grade": ["A"] * a + ["B"] * (100 - a)}) for a in (43, 57))
    (column,) = drift(before, now)["columns"]
    assert column["p_value"] == pytest.approx(stats.fisher_exact([[43, 57], [57, 43]]).pvalue, abs=0.025)


def test_the_psi_is_the_textbook_one():
    before, now = (pl.DataFrame({"grade": ["A"] * a + ["B"] * (1000 - a)}) for a in (500, 700))
    (column,) = drift(before, now)["columns"]
    assert column["psi"] == pytest.approx(0.2 * math.log(0.7 / 0.5) - 0.2 * math.log(0.3 / 0.5), abs=1e-4)


@pytest.mark.parametrize("shares", [[1], [1, 1], [1] * 50])
@pytest.mark.parametrize(("unseen", "verdict"), [(1, "stable"), (25, "drifted")])
def test_one_unseen_level_is_no_drift_and_many_rows_of_it_are(shares, unseen, verdict):
    random = RANDOM(1)
    listings = pl.concat([levels(random, 31 - unseen, shares), pl.DataFrame({"state": ["new"] * unseen})])
    assert drift(levels(random, 10_000, shares), listings)["verdict"] == verdict


@pytest.mark.parametrize(("blank", "verdict"), [(0.005, "stable"), (0.96, "drifted"), (1, "drifted")])
def test_one_column_that_turns_blank_is_drift(blank, verdict):
    history, listings = numbers(RANDOM(2), 2000), numbers(RANDOM(3), 400)
    found = drift(history, listings.with_columns(pl.when(pl.int_range(400) >= 400 * blank).then("extra_3")))
    assert found["verdict"] == verdict
    assert [column["column"] for column in found["columns"] if column["lost"]] == ["extra_3"] * (blank > 0.5)


def test_a_significant_shift_that_is_not_material_is_no_drift():
    values = pl.DataFrame({"annual_income": stats.norm.ppf(np.linspace(0.0001, 0.9999, 10_000))})
    small, large = (drift(values, values + shift)["columns"][0] for shift in (0.08, 0.12))
    assert (small["p_value"] < 0.001, small["drifted"], large["drifted"]) == (True, False, True)


def test_the_snapshot_loads_in_evidently_with_pinned_methods_and_our_findings():
    history = numbers(RANDOM(4), 2000).select("extra_0").hstack(levels(RANDOM(5), 2000, [1, 2]))
    listings = history.head(500).with_columns(pl.col("extra_0") * 2)
    found, snapshot = drift_report(history, listings)
    loaded = Run.loads(snapshot.dumps())
    assert [metric["config"].get("method") for metric in loaded.dict()["metrics"]][1:] == ["ks", "jensenshannon"]
    number, category = found["columns"]
    assert scores_of(loaded) == {
        "extra_0": (pytest.approx(stats.ks_2samp(history["extra_0"], listings["extra_0"]).pvalue), number["drifted"]),
        "state": (pytest.approx(category["distance"], abs=1e-4), category["drifted"]),
    }
    assert (number["drifted"], category["drifted"]) == (True, False)


def test_columns_that_are_constant_or_blank_on_both_sides_have_not_moved():
    table = pl.DataFrame({"term_months": [36] * 40, "grade": "A", "extra_a": math.nan, "extra_b": None})
    table = table.with_columns(extra_c=1e300, extra_d=pl.Series([0.1 + 0.2, 0.3] * 20))
    found = drift(table, table)
    assert (found["verdict"], len(found["columns"])) == ("stable", 4)
