"""Books that were filtered by how their loans turned out."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from lendfolio import Bundle, DefaultModel
from lendfolio.errors import ModelError
from lendfolio.loans import observe
from lendfolio.loans.timeline import RUNNING, first_day, month, month_of
from lendfolio.monitoring import performance
from lendfolio.risk.sample import learning_sample, require_evidence
from lendfolio.settings.history import HistorySettings
from lendfolio.simulator import Marketplace, Shock

TEN_YEARS = Marketplace(loans=20_000, listings=500, months=120, investors=0)
USUAL = HistorySettings()
STATUS = pl.col("status")


@pytest.fixture(scope="module")
def from_closed_loans(quick):
    return Bundle.fit(TEN_YEARS.book().filter(~RUNNING), model=quick)


def test_closed_loans_alone_give_the_figures_of_the_whole_book(from_closed_loans, quick):
    whole = Bundle.fit(TEN_YEARS.book(), model=quick)
    ours, theirs = (bundle.value(TEN_YEARS.open_listings()) for bundle in (from_closed_loans, whole))
    assert ours["pd"].mean() == pytest.approx(theirs["pd"].mean(), rel=0.1)
    assert ours["expected_return"].mean() == pytest.approx(theirs["expected_return"].mean(), abs=0.005)
    assert "had run their term" in from_closed_loans.card["correction"]
    assert whole.card["correction"] is None


def test_a_later_tape_of_closed_loans_does_not_pass_for_decay(from_closed_loans):
    later = observe(TEN_YEARS.book(date(2025, 8, 1)).filter(~RUNNING))
    assert performance(from_closed_loans, later)["verdict"] != "degraded"


@pytest.mark.parametrize(
    ("kept", "history"),
    [
        (~RUNNING, USUAL),
        (STATUS != "current", USUAL),
        (~RUNNING, HistorySettings(as_of=date(2024, 1, 1))),
        (True, HistorySettings(where="status IN ('repaid', 'defaulted')")),
    ],
    ids=["closed", "closed and late", "rewound", "by a condition"],
)
def test_exactly_the_vintages_that_are_whole_are_kept(kept, history):
    loans = TEN_YEARS.book()
    matured = loans.filter(month("issue_date") + pl.col("term_months") + 5 <= month_of(TEN_YEARS.end))
    assert learning_sample(loans.filter(kept), history).book["loan_id"].equals(matured["loan_id"])


@pytest.mark.parametrize(
    ("months", "kept", "cause"),
    [
        (30, ~RUNNING, "only closed loans"),
        (60, RUNNING, "only running loans"),
        (60, STATUS != "defaulted", "charged-off loans seem to have been removed"),
        (60, (STATUS != "defaulted") | (pl.col("last_payment_date") > date(2024, 6, 1)), "charged-off loans seem"),
        (60, STATUS != "repaid", "repaid loans seem to have been removed"),
    ],
    ids=["young and closed", "running", "no defaults", "only the newest defaults", "no repaid"],
)
def test_a_book_that_nothing_can_correct_is_stopped(months, kept, cause):
    loans = Marketplace(months=months, listings=0).book().filter(kept)
    for fit in (Bundle.fit, DefaultModel().fit):
        with pytest.raises(ModelError, match=cause):
            fit(loans)


def test_a_later_snapshot_date_does_not_hide_the_filter():
    loans = Marketplace(months=30, listings=0).book().filter(~RUNNING).with_columns(snapshot_date=date(2035, 1, 1))
    with pytest.raises(ModelError, match="only closed loans"):
        Bundle.fit(loans)


def test_late_loans_are_not_yet_defaults():
    young = observe(Marketplace(loans=9000, months=6, listings=0).book())
    assert young["default_chance"].sum() > 10 > (young["status"] == "defaulted").sum()
    with pytest.raises(ModelError, match="Too little history"):
        require_evidence(young)


def hastened(book, hazard, rng):
    """With a further monthly chance of repaying."""
    issued, now = month("issue_date"), month("snapshot_date")
    leaves = issued + pl.Series(rng.geometric(hazard, book.height))
    repaid = leaves <= pl.when(STATUS == "current").then(now).otherwise(month("last_payment_date")).fill_null(0)
    return book.with_columns(
        status=pl.when(repaid).then(pl.lit("repaid")).otherwise(STATUS),
        last_payment_date=pl.when(repaid)
        .then(pl.date(leaves // 12, leaves % 12 + 1, 1))
        .otherwise("last_payment_date"),
    )


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("kind", ["young", "old", "run-off", "small", "quick to prepay"])
def test_no_whole_book_is_stopped(kind, seed):
    rng = np.random.default_rng(seed)
    loans, months, years_since = {
        "young": (5000, rng.integers(14, 24), 0),
        "old": (3000, rng.integers(80, 180), 0),
        "run-off": (2000, rng.integers(3, 60), rng.integers(1, 8)),
        "small": (300, rng.integers(48, 100), rng.integers(0, 3)),
        "quick to prepay": (6000, rng.integers(18, 60), rng.integers(0, 5)),
    }[kind]
    shock = Shock(date(2024, 6, 1), 3) if seed % 4 == 0 else None
    market = Marketplace(loans=loans, months=int(months), listings=0, shock=shock, seed=seed)
    book = market.book(first_day(month_of(market.end) + 12 * int(years_since)))
    if kind == "quick to prepay":
        book = hastened(book, rng.uniform(0.05, 0.2), rng)
    sample = learning_sample(book, USUAL)
    require_evidence(sample.book)
    assert sample.correction is None


def test_a_small_book_of_closed_loans_is_recognised_by_its_matured_vintages():
    loans = Marketplace(loans=260, months=150, listings=0).book().filter(~RUNNING)
    assert "only closed loans" in learning_sample(loans, USUAL).correction


def test_a_loan_left_running_does_not_hide_the_filter():
    loans = Marketplace(loans=260, months=150, listings=0).book()
    loans = pl.concat([loans.filter(~RUNNING), loans.filter(status="current").tail(1)])
    assert "only closed loans" in learning_sample(loans, USUAL).correction


def test_a_mistyped_payment_does_not_hide_the_filter():
    loans = Marketplace(months=18, listings=0).book().filter(~RUNNING).with_columns(snapshot_date=date(2026, 1, 1))
    mistyped = pl.concat([loans.head(-1), loans.tail(1).with_columns(last_payment_date=date(2025, 12, 1))])
    with pytest.raises(ModelError, match="only closed loans"):
        learning_sample(mistyped, USUAL)


def level_book(loans, term, vintages, default, prepay):
    """With level monthly hazards. The `vintages` are ages in months."""
    rng, now = np.random.default_rng(0), month_of(date(2024, 12, 1))
    age, stops = rng.choice(vintages, loans), rng.geometric(default, loans)
    repays = np.minimum(rng.geometric(prepay, loans), term)
    ended = np.minimum(stops - 1, repays)
    states = [(stops > repays) & (age >= repays), (stops <= repays) & (age >= stops + 4), age >= stops]
    return pl.DataFrame(
        {
            "issue_date": list(map(first_day, now - age)),
            "last_payment_date": list(map(first_day, now - age + np.minimum(age, ended))),
            "status": np.select(states, ["repaid", "defaulted", "late"], "current"),
        }
    ).with_columns(term_months=term, snapshot_date=first_day(now), recoveries=0.0, days_late=pl.lit(None, pl.Int32))


def test_a_small_book_of_long_closed_loans_is_stopped():
    loans = level_book(600, 120, range(40, 50), default=0.002, prepay=0.01)
    assert learning_sample(loans, USUAL).correction is None
    with pytest.raises(ModelError, match="only closed loans"):
        learning_sample(loans.filter(~RUNNING), USUAL)


def test_closed_loans_of_one_month_keep_their_share_of_defaults():
    loans = level_book(10_000, 1, range(10), default=0.08, prepay=0.01).filter(~RUNNING)
    assert learning_sample(loans, USUAL).book["default_chance"].mean() == pytest.approx(0.08, abs=0.01)


def test_a_live_book_without_late_loans_is_stopped_and_the_remedy_works(quick):
    market = Marketplace(investors=0)
    loans = market.book().filter(STATUS != "late")
    with pytest.raises(ModelError, match=r"late loans seem to have been removed.*to 2024-11-30"):
        Bundle.fit(loans)
    history = HistorySettings(as_of=date(2024, 11, 30))
    ours, theirs = (Bundle.fit(book, history=history, model=quick) for book in (loans, market.book()))
    listings = market.open_listings()
    assert ours.value(listings)["pd"].mean() == pytest.approx(theirs.value(listings)["pd"].mean(), rel=0.1)
