from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from lendfolio import Bundle
from lendfolio.loans import observe
from lendfolio.monitoring import drift, judge, performance
from lendfolio.reading import read_loans
from lendfolio.simulator import Marketplace, Shock

CUT_OFF = date(2024, 4, 1)
STEADY = Marketplace(loans=12_000, listings=600, months=48, investors=0, seed=2)
WORSE = replace(STEADY, shock=Shock(date(2024, 5, 1), 1.8))


@pytest.fixture(scope="module")
def champion(quick):
    return Bundle.fit(STEADY.book(CUT_OFF), model=quick)


def test_performance_is_judged_only_on_months_that_the_champion_never_saw(champion):
    assert performance(champion, observe(STEADY.book(CUT_OFF)))["loan_months"] == 0
    assert performance(champion, observe(STEADY.book()))["verdict"] == "sound"
    degraded = performance(champion, observe(WORSE.book()))
    assert (degraded["verdict"], degraded["since"]) == ("degraded", "2024-05-01")
    assert degraded["checks"][0]["change"] == pytest.approx(0.8, abs=0.3)


def test_a_small_window_says_what_it_could_have_seen(champion):
    found = performance(champion, observe(WORSE.book(date(2024, 5, 1)).gather_every(30)))
    assert found["verdict"] == "too little data"
    assert f"{found['detectable']:.0%} or more" in found["reason"]


def test_an_empty_book_is_too_little_data(champion):
    for book in (STEADY.book(), observe(STEADY.book())):
        assert performance(champion, book.clear())["verdict"] == "too little data"


def test_pandas_tables_give_the_same_findings(champion):
    book = WORSE.book().gather_every(5)
    assert performance(champion, book.to_pandas()) == performance(champion, observe(book))
    assert judge(champion, champion, observe(book).to_pandas()) == judge(champion, champion, observe(book))


def test_drift_finds_the_planted_shifts_and_no_others(champion):
    listings = champion.value(STEADY.open_listings())
    moved = listings.with_columns(pl.col("annual_income") * 1.4, purpose=pl.lit("car"))
    found = drift(champion.reference.to_pandas(), moved.to_pandas())["columns"]
    assert {column["column"] for column in found if column["drifted"]} == {"annual_income", "purpose"}
    assert drift(champion.reference, moved.head(10))["verdict"] == "too little data"


def test_the_gate_promotes_what_is_better_on_the_new_months(champion, quick):
    verdict = judge(Bundle.fit(WORSE.book(), model=quick), champion, observe(WORSE.book()))
    assert verdict.promote
    assert "since the champion's cut-off" in verdict.reason


def test_a_tie_promotes_only_on_unchanged_data(champion):
    assert judge(champion, champion, observe(STEADY.book(CUT_OFF)), same_data=True).promote
    assert not judge(champion, champion, observe(STEADY.book())).promote


def test_the_gate_refuses_a_worse_model_and_a_miscalibrated_one(champion, quick):
    book = observe(STEADY.book(CUT_OFF))
    blind = quick.model_copy(update={"penalty": 1e4})
    assert "worse than the champion" in judge(Bundle.fit(book, model=blind), champion, book, same_data=True).reason
    (overall,) = champion.card["calibration"]["overall"]
    calibration = champion.card["calibration"] | {"overall": [overall | {"defaults": 1.5 * overall["defaults"]}]}
    assert not judge(replace(champion, card=champion.card | {"calibration": calibration}), None, book).promote


def test_the_gate_refuses_a_model_that_ranks_no_better_than_chance(quick):
    book = STEADY.book(date(2031, 1, 1)).filter(term_months=36)
    ended = ("issue_date", "status", "last_payment_date", "paid", "recoveries", "collection_fees", "amount")
    shuffled = book.sample(fraction=1, shuffle=True, seed=0).with_columns(book.select(ended))
    verdict = judge(Bundle.fit(shuffled, model=quick), None, observe(shuffled))
    assert not verdict.promote
    assert "no better than chance" in verdict.reason


def test_the_gate_refuses_a_model_that_the_interest_rate_clearly_beats(champion):
    later = champion.card["validation"] | {"auc": 0.65, "auc_error": 0.03, "rate_auc": 0.79}
    verdict = judge(replace(champion, card=champion.card | {"validation": later}), None, observe(STEADY.book(CUT_OFF)))
    assert (verdict.promote, "the interest rate alone has 0.79" in verdict.reason) == (False, True)


def test_on_prospers_loans_the_model_ranks_about_as_well_as_the_rate(real_data):
    later = Bundle.fit(read_loans(real_data / "prosper/loans_sample.csv.gz").loans).card["validation"]
    assert later["auc"] > later["rate_auc"] - later["auc_error"]
