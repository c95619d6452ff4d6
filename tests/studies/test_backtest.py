import re
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from lendfolio import Bundle
from lendfolio.errors import ModelError, SettingsError
from lendfolio.loans import observe
from lendfolio.loans.schema import OFFER, OUTCOMES, TERMS
from lendfolio.portfolio import PortfolioSettings, choose
from lendfolio.settings.history import HistorySettings
from lendfolio.simulator import Shock
from lendfolio.studies import (
    ByGrade,
    EveryLoan,
    HighestRateFirst,
    Lendfolio,
    MultiAttribute,
    MultiKernel,
    RatingBased,
    SafestFirst,
    backtest,
)
from lendfolio.studies.results import _draws, _estimate

START, CUT = date(2023, 9, 1), date(2024, 2, 1)


@dataclass
class Watched:
    """Any strategy, with a record of what it was shown and what it bought."""

    inner: object
    views: list = field(default_factory=list)
    lessons: list = field(default_factory=list)
    orders: list = field(default_factory=list)
    cash: list = field(default_factory=list)

    @property
    def name(self):
        return self.inner.name

    def learn(self, view):
        self.lessons.append(view.listings["issue_date"][0])
        score = self.inner.learn(view)
        return lambda now: self.views.append(now) or score(now)

    def buy(self, scores, settings, owned):
        self.cash.append(owned.cash(settings.budget))
        self.orders.append(self.inner.buy(scores, settings, owned))
        return self.orders[-1]


def test_nothing_after_a_month_changes_what_was_bought_in_it(market, closed, quick):
    crash = replace(market, shock=Shock(CUT, 8)).book(date(2031, 1, 1))
    is_later = pl.col("issue_date") > CUT
    crash = crash.with_columns(credit_score=pl.when(is_later).then(500).otherwise("credit_score"))
    crash = crash.filter(~is_later | (pl.col("grade") != "B")).sort("status")
    bids = market.bids()
    other_bids = bids.join(closed.filter(is_later), "loan_id", "anti", maintain_order="left")

    worlds = []
    for loans, stakes in ((closed, bids), (crash, other_bids)):
        kinds = (Lendfolio, EveryLoan, ByGrade, SafestFirst, HighestRateFirst, RatingBased, MultiAttribute, MultiKernel)
        worlds.append([Watched(kind()) for kind in kinds])
        backtest(loans, stakes, worlds[-1], START, end=date(2024, 4, 1), retrain_every=5, phase_in=3, model=quick)
    for calm, shaken in zip(*worlds, strict=True):
        assert calm.cash[:6] == pytest.approx(shaken.cash[:6], abs=0.01), calm.name
        for before, after in zip(calm.orders[:6], shaken.orders[:6], strict=True):
            assert before["loan_id"].to_list() == after["loan_id"].to_list() != []
            assert before["amount"].to_list() == pytest.approx(after["amount"].to_list(), abs=0.01)
        assert not calm.orders[6].equals(shaken.orders[6])


def test_a_strategy_is_shown_only_the_past_and_retrains_on_schedule(market, closed):
    watched = Watched(EveryLoan())
    leaky = closed.with_columns(last_credit_score=(pl.col("status") == "defaulted") * 100)
    backtest(leaky, market.bids(), [watched], START, end=CUT, retrain_every=4)
    assert watched.lessons == [START, date(2024, 1, 1)]
    assert len(watched.views) == 6
    for view in watched.views:
        (today,) = view.listings["issue_date"].unique()
        assert view.book.select(pl.max_horizontal(pl.col(pl.Date)).max()).item() < today
        assert observe(view.book, view.settings.history).equals(view.book)
        assert view.listings["status"].unique().to_list() == ["listed"]
        assert view.listings.select(pl.sum_horizontal(pl.col(OUTCOMES.names()).count())).item() == 0
        assert set(view.bids["loan_id"]) == {*view.book["loan_id"], *view.listings["loan_id"]}
        assert "last_credit_score" not in view.listings
        assert "last_credit_score" not in view.book


def test_a_month_of_the_backtest_is_a_live_run(market, closed, quick):
    watched, portfolio = Watched(Lendfolio()), PortfolioSettings(budget=3000, target_return=0.04)
    backtest(closed, market.bids(), [watched], CUT, end=CUT, model=quick, portfolio=portfolio)

    listings = market.book(CUT).filter(issue_date=CUT).with_columns(status=pl.lit("listed"))
    bundle = Bundle.fit(closed, listings, market.bids(), HistorySettings(as_of=date(2024, 1, 31)), quick)
    live = choose(bundle.score(listings, market.bids()), portfolio).orders
    columns = ["loan_id", "amount", "expected_return", "risk"]
    assert watched.orders[0][columns].rows() == live[columns].rows() != []


def loan(name, issued, status, last_paid, paid, recoveries=0.0):
    """$1,200 over twelve months without interest, so that a payment is $100."""
    return {
        "loan_id": name,
        "issue_date": date(2020, issued, 1),
        "amount": 1200.0,
        "term_months": 12,
        "interest_rate": 0.0,
        "status": status,
        "snapshot_date": date(2022, 1, 1),
        "last_payment_date": date(2020, last_paid, 1),
        "paid": paid,
        "recoveries": recoveries,
        "collection_fees": recoveries / 5,
    }


def test_the_account_matches_a_worked_example():
    rows = [
        loan("history", 1, "repaid", 3, 1200.0),
        loan("prepays", 2, "repaid", 4, 1260.0),  # $100 in March, then the rest and a charge of $60 in April
        loan("skipped", 3, "repaid", 6, 1200.0),
        loan("defaults", 4, "defaulted", 6, 200.0, recoveries=500.0),  # charged off in November; $400 in December
    ]
    watched = Watched(EveryLoan())
    loans = pl.DataFrame(rows, TERMS | OUTCOMES | OFFER)
    study = backtest(loans, None, [watched], date(2020, 2, 1), budget=600, phase_in=1)

    # February buys half a loan. Nothing has come by March. April lends March's $50, less the fee of 1%.
    assert watched.cash == pytest.approx([600, 0, 49.5])
    share, cash = 49.5 / 1200, 580 * 0.99
    april = [cash + share * (0.99 * 100 * payments + 1200 - 100 * payments) for payments in (0, 1, 2, 2, 2, 2, 2)]
    value = [600, 49.5 + 550, *april, cash + share * 198, cash + share * (198 + 396)]
    assert study.tables["Growth"]["value"].to_list() == pytest.approx(value)
    assert study.tables["Growth"]["month"][[0, -1]].to_list() == [date(2020, 2, 1), date(2020, 12, 1)]

    result, lent = study.tables["Returns"].row(0, named=True), 649.5
    assert result["earned"] == pytest.approx((value[-1] - 600) / (lent * 6.5 / 12), rel=1e-4)
    assert (result["defaulted"], result["loans"]) == pytest.approx((49.5 / lent, 2))
    assert result["idle cash"] == pytest.approx((0 + 49.5 + cash) / sum(value[:3]))
    flows = np.array([-600, 49.5, cash - 49.5, share * 99, share * 99, 0, 0, 0, 0, 0, share * 396])
    assert flows @ (1 + result["IRR"]) ** (-np.arange(11) / 12) == pytest.approx(0, abs=1e-4)
    assert result["earned ±"] is None


def test_the_budget_is_phased_in_and_caps_count_what_is_held(closed):
    watched, portfolio = Watched(HighestRateFirst()), PortfolioSettings(budget=6000, term_cap=0.5)
    backtest(closed, None, [watched], START, end=CUT, phase_in=3, portfolio=portfolio)
    assert watched.cash[:2] == [2000, 2000]
    bought = [orders.join(closed.drop("amount"), "loan_id") for orders in watched.orders]
    assert [pl.concat(bought[:n]).filter(term_months=60)["amount"].sum() for n in (1, 2)] == [1000, 2000]
    assert bought[0]["amount"].max() == 100


def test_baselines_buy_what_their_names_say(closed):
    strategies = [Watched(each) for each in (SafestFirst(), HighestRateFirst(), ByGrade(shares={"A": 3, "B": 1}))]
    backtest(closed, None, strategies, CUT, end=CUT, budget=2000)
    listed = closed.filter(issue_date=CUT).drop("amount")
    safest, dearest, graded = (
        each.orders[0].filter(pl.col("amount") > 0).join(listed, "loan_id") for each in strategies
    )
    rates = listed["interest_rate"].sort()
    assert (safest["interest_rate"].max(), dearest["interest_rate"].min()) == (rates[19], rates[-20])
    assert dict(graded.group_by("grade").agg(pl.sum("amount")).rows()) == pytest.approx({"A": 1500, "B": 500})


def test_a_live_book_with_any_mapper(market, quick, pickling_mapper, assert_same):
    options = {"start": date(2023, 7, 1), "targets": ["3%", 0.3], "model": quick}
    study = backtest(market.book(), **options)
    assert_same(study, backtest(market.book(), mapper=pickling_mapper, **options))
    notes = " ".join(study.notes)
    assert all(words in notes for words in ("simulated", "to December 2023", "coincide", "still running"))
    assert study.tables["Growth"].columns == ["month", "strategy", "target", "value"]
    assert study.tables["Growth"]["month"].max() == market.end
    ours = study.tables["Promised against earned"].filter(strategy="Lendfolio")
    assert ours["months short"].to_list() == [0, 6]
    assert 0.03 <= ours["promised"][0] < ours["promised"][1] < 0.3


def test_the_manual_s_own_strategy_runs(closed, quick, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")
    scope = {"loans": closed}
    monkeypatch.setattr("lendfolio.studies.strategy.ModelSettings", lambda: quick)
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], scope)
    returns = scope["study"].tables["Returns"]
    assert returns["strategy"].to_list() == ["Lendfolio", "Rate less inquiries", "Every loan"]
    assert returns["loans"].min() > 100


@pytest.mark.parametrize(
    ("order", "fault"),
    [
        (lambda listings: pl.DataFrame({"loan_id": ["sim-0000001"], "amount": 25}), "not listed"),
        (lambda listings: listings[[0, 0]].with_columns(amount=25), "twice"),
        (lambda listings: listings[:1].with_columns(amount=-25), "negative"),
        (lambda listings: listings[:1].with_columns(amount=float("nan")), "no number"),
        (lambda listings: listings[:1].with_columns(amount=pl.col("available") + 25), "than it needed"),
        (lambda listings: listings, "more than its cash"),
        (lambda listings: listings.select("loan_id"), "loan_id and amount"),
    ],
)
def test_an_impossible_order_is_refused(closed, order, fault):
    class Careless(EveryLoan):
        def buy(self, scores, settings, owned):
            return order(scores)

    with pytest.raises(SettingsError, match=fault):
        backtest(closed, None, [Careless()], CUT, end=CUT)


def test_a_strategy_may_buy_nothing(closed):
    study = backtest(closed, None, [EveryLoan(), RatingBased()], START, portfolio=PortfolioSettings(where="amount < 0"))
    assert (
        study.tables["Returns"].select("earned", "IRR", "idle cash", "final value").rows()
        == [(None, None, 1, 15000)] * 2
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": date(2030, 1, 1)}, "run from September 2021 to December 2024"),
        ({"start": date(2020, 1, 1)}, "after the first month"),
        ({"targets": [6]}, "Did you mean 6%"),
        ({"budget": -1}, "budget"),
        ({"retrain_every": 0}, "at least 1"),
        ({"strategies": [EveryLoan(), EveryLoan()]}, "name of its own"),
    ],
)
def test_bad_requests_are_explained(closed, options, message):
    with pytest.raises(SettingsError, match=message):
        backtest(closed, **options)


def test_too_early_a_start_names_the_month(closed):
    with pytest.raises(ModelError, match="In November 2021: Too little history"):
        backtest(closed, start=date(2021, 11, 1))


def test_intervals_cover_the_truth_when_neighbouring_months_move_together():
    rng, draws, covered = np.random.default_rng(0), _draws(24), []
    for _ in range(400):
        months = np.convolve(rng.standard_normal(25), [1, 1], "valid")
        found = _estimate("mean", lambda weights, months=months: weights @ months / 24, draws)
        covered.append(abs(found["mean"]) < found["mean ±"])
    assert 0.91 < np.mean(covered) < 0.99


def test_on_the_real_book_it_beats_the_market_and_keeps_its_promise(real_data):
    from lendfolio.reading import read_loans

    loans = read_loans(real_data / "lendingclub" / "loans_2007_2011.csv.gz").loans
    study = backtest(loans, start=date(2010, 1, 1), end=date(2010, 12, 1), targets=[0.06, 0.08], retrain_every=6)
    leads = study.tables["Lead of Lendfolio in earned return"]
    assert leads.filter(pl.col("strategy").str.contains("Every|Rating|Kernel"))["lead"].min() > 0
    assert study.tables["Promised against earned"].filter(strategy="Lendfolio")["surprise"].abs().max() < 0.015


def test_a_cap_on_any_column_counts_what_is_held(closed):
    def bought(**cap):
        watched, portfolio = Watched(HighestRateFirst()), PortfolioSettings(budget=6000, **cap)
        loans = closed.with_columns(extra_term=pl.col("term_months").cast(pl.String))
        backtest(loans, None, [watched], START, end=CUT, phase_in=3, portfolio=portfolio)
        return pl.concat(watched.orders).rows()

    assert bought(caps={"extra_term": 0.5}) == bought(term_cap=0.5)
