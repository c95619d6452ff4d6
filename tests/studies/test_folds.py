from datetime import date

import numpy as np
import polars as pl
import pytest

from lendfolio.errors import InputError
from lendfolio.loans import observe
from lendfolio.loans.cashflows import as_return, cash_received
from lendfolio.simulator import Marketplace
from lendfolio.studies import (
    BorrowerKernel,
    EveryLoan,
    MultiAttribute,
    MultiKernel,
    RatingBased,
    View,
    compare_strategies,
)
from lendfolio.studies.folds import _summary
from lendfolio.studies.life_table import neutral_forecast, outcomes
from lendfolio.studies.strategy import Training


def returns(book):
    return as_return(cash_received(book, 0.01), book)


def test_the_summary_gives_the_paper_s_own_sharpe_ratio():
    multi_kernel = "785 786 796 780 811 862 826 810 836 812 810 816 901 837 753 493 800 626 746 655 682 531 380 486"
    folds = pl.DataFrame({"earned": np.array(multi_kernel.split(), float) / 1e4}).with_row_index("fold")
    folds = folds.with_columns(budget=1, target=0.06, strategy=0, lent=1.0, promised=0.07 - (pl.col("fold") < 5) / 50)
    row = _summary(folds, 0.025).row(0, named=True)
    assert (row["earned"], row["deviation"]) == pytest.approx((0.0734, 0.0136), abs=5e-5)
    assert (row["Sharpe ratio"], row["folds short of target"]) == pytest.approx((3.5578, 5), abs=0.005)


def test_folds_are_bought_unseen_and_earn_what_their_loans_did(closed):
    bought = []

    class FirstLoan:
        name = "First loan"

        def learn(self, view):
            assert not set(view.book["loan_id"]) & set(view.listings["loan_id"])
            assert view.book.height + view.listings.height == closed.height
            return lambda now: now.listings

        def buy(self, scores, settings, owned):
            assert scores.height == 172
            bought.append(scores["loan_id"][0])
            return scores[:1].select("loan_id", amount=500)

    (table,) = compare_strategies(closed, None, [FirstLoan()], budgets=[1000]).tables.values()
    earned = returns(observe(closed).filter(pl.col("loan_id").is_in(bought))) / 2
    assert len(set(bought)) == 3000 // 172
    assert table.select("earned", "deviation", "lent").row(0) == pytest.approx((earned.mean(), earned.std(ddof=1), 0.5))


def test_a_live_book_with_bids_and_any_mapper(market, quick, pickling_mapper, assert_same):
    options = {"bids": market.bids(), "folds": 2, "targets": [0.02, 0.3], "model": quick}
    study = compare_strategies(market.book(), **options)
    assert_same(study, compare_strategies(market.book(), mapper=pickling_mapper, **options))
    table = study.tables["Each budget and target"]
    assert table["folds short of target"].to_list() == [0] * 6 + [2] * 6
    assert table["earned"].null_count() == 0
    assert all(words in " ".join(study.notes) for words in ("simulated", "still running"))


def test_by_default_it_runs_the_paper_s_nine_requests_and_two_low_targets(closed):
    table = compare_strategies(closed, None, [EveryLoan()], folds=2).tables["Each budget and target"]
    nine = {(budget, target) for budget in (10_000, 15_000, 20_000) for target in (0.055, 0.06, 0.065)}
    assert sorted(table.select("budget", "target").rows()) == sorted({*nine, (15_000, 0.04), (15_000, 0.045)})


def test_too_few_loans_for_two_folds(closed):
    with pytest.raises(InputError, match="too few for two folds"):
        compare_strategies(closed.head(300))


def test_the_paper_s_models_follow_its_formulas(market, closed):
    from sklearn.linear_model import LogisticRegression
    from statsmodels.nonparametric.kernel_regression import KernelReg

    from lendfolio.valuation.kernel import choose_bandwidth

    book = observe(closed)
    view, earned = View.of(book[50:], book[:50], None, Training.of(None, None, None)), returns(book[50:])
    rating, *kernels = (kind().learn(view)(view) for kind in (RatingBased, BorrowerKernel, MultiAttribute, MultiKernel))
    assert kernels[0].equals(kernels[1])
    assert kernels[0].equals(kernels[2])

    peers = earned[view.book["grade"].to_numpy() == view.listings["grade"][0]]
    assert rating.select("expected_return", "risk").row(0) == pytest.approx((peers.mean(), peers.std()), abs=1e-6)

    names = "credit_score", "amount", "inquiries_6m", "debt_to_income", "delinquencies_2y"
    x = book.select(*names, pl.col("home_ownership") != "rent").to_numpy()
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    chance = LogisticRegression().fit(x[50:], view.book["status"] == "defaulted").predict_proba(x)[:, 1]
    exact = KernelReg(earned, chance[50:], "c", "lc", [choose_bandwidth(chance[50:], earned)], rng=0).fit(chance[:50])[
        0
    ]
    assert kernels[0]["expected_return"].to_numpy() == pytest.approx(exact, abs=2e-4)

    view = View.of(book[:-50], book[-50:], market.bids(), Training.of(None, None, None))
    alone, *fused = (kind().learn(view)(view) for kind in (BorrowerKernel, MultiAttribute, MultiKernel))
    assert not any(alone.equals(scores) for scores in fused)


def test_the_life_table_foresees_how_a_live_book_ends():
    market = Marketplace(loans=30_000, listings=0)
    live, ended = observe(market.book()), observe(market.book(date(2031, 1, 1)))
    forecast = outcomes(live, neutral_forecast(live, 0.01))
    assert forecast["return"].mean() == pytest.approx(returns(ended).mean(), abs=0.004)
    assert forecast["defaulted"].mean() == pytest.approx(ended["default_chance"].mean(), rel=0.07)
    assert outcomes(ended, neutral_forecast(ended, 0.01))["return"].to_numpy() == pytest.approx(returns(ended))


def test_a_book_without_grades_is_rated_by_its_rates(closed):
    book = observe(closed.with_columns(grade=pl.lit(None, pl.String)))
    view = View.of(book[500:], book[:500], None, Training.of(None, None, None))
    assert RatingBased().learn(view)(view)["expected_return"].n_unique() == 7
