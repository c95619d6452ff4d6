"""Caps on any column, and a user's own cvxpy constraints."""

import cvxpy as cp
import numpy as np
import polars as pl
import pytest

from lendfolio.account import owned_from
from lendfolio.account.user_files import choose_from_files
from lendfolio.errors import InfeasibleError, SettingsError
from lendfolio.portfolio import PortfolioSettings, choose, frontier
from lendfolio.portfolio.market import Market
from lendfolio.portfolio.objectives import aiming
from lendfolio.portfolio.solver.programme import programme
from lendfolio.settings.data import DataSettings

SETTINGS = PortfolioSettings(budget=2000, target_return=0.075, max_per_loan=200)


@pytest.fixture
def scores(listings, forecast):
    return forecast.with_exposure(listings(40, channel=pl.Series(["Broker", "web", "web", None] * 10)))


def by(portfolio, column):
    return dict(portfolio.detailed.group_by(column).agg(pl.sum("amount")).rows())


def capped(**caps):
    return PortfolioSettings(**SETTINGS.model_dump() | {"caps": caps})


def test_a_cap_on_any_column_does_what_a_usual_one_does(scores):
    usual = choose(scores, PortfolioSettings(**SETTINGS.model_dump() | {"state_cap": 0.26}))
    assert choose(scores.rename({"state": "region"}), capped(region=0.26)).orders.equals(usual.orders)
    assert not choose(scores, SETTINGS).orders.equals(usual.orders)
    assert by(choose(scores, capped(channel={"broker": 0.05, "unknown": 0})), "channel") == {"Broker": 100, "web": 1900}
    assert choose(scores, capped(amount=0.5)).summary["invested"] == 1000


def test_holdings_count_towards_such_a_cap_whether_listed_or_not(scores, tmp_path):
    scores.write_csv(tmp_path / "scores.csv")
    (tmp_path / "mine.csv").write_text("loan_id,amount,channel\nL0,50,\ngone,100,BROKER\nvague,25,\n")
    chosen = choose_from_files(
        tmp_path / "scores.csv", tmp_path / "mine.csv", capped(channel={"broker": 0.1}), DataSettings()
    )
    assert by(chosen, "channel")["Broker"] == 200 - 50 - 100
    assert any("The channel of 1 of the loans held is unknown" in caution for caution in chosen.summary["cautions"])


def test_such_a_cap_is_explained(scores):
    with pytest.raises(SettingsError, match=r"Did you mean channel\?"):
        choose(scores, capped(chanel=0.5))
    with pytest.raises(SettingsError, match="several values"):
        choose(scores.with_columns(codes=[1, 2]), capped(codes=0.5))
    one_note_each = capped(loan_id=0.02).model_copy(update={"target_return": 0.0})
    assert choose(scores, one_note_each).summary["cash_left_reason"].endswith("l19 and 28 more")
    assert choose(scores.clear(), capped(chanel=0.5)).orders.is_empty()
    tiered = scores.with_columns(is_rich=pl.col("expected_return") > 0.07)
    with pytest.raises(InfeasibleError, match="the cap by is_rich"):
        choose(tiered, capped(is_rich={"true": 0}).model_copy(update={"budget": 500}))


def mean_term(amounts, listings):
    return [amounts @ listings["term_months"].to_numpy() <= 40 * cp.sum(amounts)]


def spread(amounts, listings):
    return cp.norm(amounts) <= 240


def few_loans(amounts, listings):
    used = cp.Variable(listings.height, boolean=True)
    return [amounts <= 200 * used, cp.sum(used) <= 6]


@pytest.mark.parametrize("constraints", [mean_term, spread, few_loans])
def test_own_constraints_give_the_optimum_of_the_programme_with_them(scores, constraints):
    scores, settings = scores.head(16), PortfolioSettings(budget=1000, target_return=0.065, max_per_loan=200)
    owned = owned_from(scores.head(2).select("loan_id", amount=50.0), scores)
    market = Market.of(scores, settings, owned, constraints=constraints)
    _, cost, limits, aims = programme(aiming(market.problem, market.returns - settings.target_return))
    optimum = 25**2 * (market.held_variance + cp.Problem(cp.Minimize(cost), limits + aims).solve(cp.SCIP))
    proof = choose(scores, settings, owned, constraints=constraints).summary["optimality"]
    assert choose(scores, settings, owned).summary["optimality"]["value"] * 1.005 < optimum
    assert proof["bound"] <= optimum * (1 + 1e-5) <= proof["value"] * (1 + 2e-5) <= proof["bound"] * 1.005


def test_constraints_see_only_what_may_be_bought_and_may_leave_cash(scores):
    def own(amounts, listings):
        assert set(listings["state"]) == {"CA"}
        return [cp.sum(amounts) <= 510]

    settings = SETTINGS.model_copy(update={"where": "state = 'CA'", "target_return": 0.0})
    summary = choose(scores, settings, constraints=own).summary
    assert (summary["invested"], summary["cash_left_reason"]) == (500, "your constraints allow no more")


def test_a_constraint_that_does_not_bind_changes_nothing(scores):
    assert frontier(scores, SETTINGS, constraints=lambda amounts, _: amounts <= 1e6).equals(frontier(scores, SETTINGS))


@pytest.mark.parametrize(
    ("constraints", "error", "message"),
    [
        ([], SettingsError, "must be a function"),
        (lambda amounts, _: [True], SettingsError, "Constraint 1 is a bool"),
        (lambda amounts, _: [amounts @ np.ones(3) <= 1], SettingsError, "each of the 40 listings"),
        (lambda amounts, _: [amounts >= 0, amounts[0] / cp.sum(amounts) <= 0.1], SettingsError, "2 is not convex"),
        (lambda amounts, _: [amounts @ np.full(40, np.nan) <= 1], SettingsError, "Fill it"),
        (lambda amounts, _: [amounts[0] >= 5000], InfeasibleError, "No orders meet your constraints"),
        (lambda amounts, _: [amounts <= 10], InfeasibleError, "No orders meet your constraints"),
        (lambda amounts, rows: amounts @ (rows["expected_return"] > 0.07).to_numpy() == 0, InfeasibleError, "your own"),
    ],
)
def test_a_constraint_that_cannot_work_is_explained(scores, constraints, error, message):
    with pytest.raises(error, match=message):
        choose(scores, SETTINGS.model_copy(update={"budget": 500}), constraints=constraints)
