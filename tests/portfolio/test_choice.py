"""Constraints, edge cases and diagnoses, on markets small enough to work out by hand."""

import json
import re
from datetime import date

import numpy as np
import polars as pl
import pytest

from lendfolio.errors import InfeasibleError, InputError, SettingsError
from lendfolio.loans import Contract
from lendfolio.portfolio import PortfolioSettings, best_return, choose, describe, frontier

NO_CAP = {"max_per_loan": 1e6}


def market(returns, risk=0.1, available=10_000.0, **columns):
    columns = {"expected_return": returns, "risk": risk, "available": available} | columns
    return pl.DataFrame(
        {"loan_id": list("abcdefgh"[: len(returns)]), **columns}, {"loan_id": str, **dict.fromkeys(columns)}
    )


def ask(scores, **settings):
    """The amount for each loan, and the summary, which must always suit JSON and be fit to put in words."""
    portfolio = choose(scores, PortfolioSettings(**settings))
    json.dumps(portfolio.summary, allow_nan=False)
    assert describe(portfolio.summary)
    return dict(portfolio.orders.select("loan_id", "amount").iter_rows()), portfolio.summary


def refusal(scores, forecast=None, **settings):
    with pytest.raises(InfeasibleError) as caught:
        choose(scores, PortfolioSettings(**settings), forecast=forecast)
    return str(caught.value)


def test_money_goes_in_inverse_proportion_to_variance():
    amounts, summary = ask(market([0.07, 0.07], [0.1, 0.2]), budget=1000, **NO_CAP)
    assert amounts == {"a": 800, "b": 200}
    assert summary["risk"] == pytest.approx(np.hypot(80, 40) / 1000)
    assert summary["sharpe"] == pytest.approx(0.045 / summary["risk"])


def test_a_target_met_exactly_counts_as_met():
    amounts, summary = ask(market([0.05, 0.07], [0.01, 0.3]), budget=1000, **NO_CAP)
    assert amounts == {"a": 500, "b": 500}
    assert summary["expected_return"] == pytest.approx(0.06)


def test_a_budget_that_fits_exactly_takes_everything():
    amounts, summary = ask(market([0.04, 0.08, 0.06], available=[100, 100, 50]), budget=250, **NO_CAP)
    assert amounts == {"a": 100, "b": 100, "c": 50}
    assert (summary["cash_left"], summary["cash_left_reason"]) == (0, None)


@pytest.mark.parametrize(
    ("settings", "available", "invested", "reason"),
    [
        ({"budget": 1010, **NO_CAP}, 5000, 1000, "less than one note of $25"),
        ({"budget": 1000, **NO_CAP}, 140, 250, "each listing has all that it needs"),
        ({"budget": 1000}, 5000, 100, "the cap of $50 for one loan"),
        ({"budget": 100}, 5000, 50, "the cap of $25 for one loan"),
        ({"budget": 175, "min_stake": 100, "max_per_loan": 100}, 5000, 100, "less than the minimum stake of $100"),
        ({"budget": 1000, "grade_cap": "30%", **NO_CAP}, 5000, 600, "the caps are reached on grade A, grade B"),
        ({"budget": 24.99}, 5000, 0, "the budget is less than the smallest order, $25"),
        ({"budget": 1000}, 24, 0, "2 needing less than the smallest order"),
        ({"budget": 100, "grade_cap": "10%"}, 5000, 0, "2 with no room under the cap by grade"),
    ],
)
def test_cash_that_is_left_is_stated_with_its_cause(settings, available, invested, reason):
    amounts, summary = ask(market([0.07, 0.07], available=available, grade=["A", "B"]), **settings)
    assert sum(amounts.values()) == summary["invested"] == invested
    assert summary["cash_left"] == pytest.approx(settings["budget"] - invested)
    assert reason in describe(summary)


@pytest.mark.parametrize("aim", [{}, {"objective": "best_sharpe"}, {"objective": "most_return", "max_risk": 0.1}])
@pytest.mark.parametrize("limits", [{}, {"grade_cap": 0.5}])
def test_no_listings_give_no_orders(aim, limits):
    scores, settings = market([0.07], grade="A").clear(), PortfolioSettings(**aim, **limits)
    for portfolio in (choose(scores, settings), best_return(scores, settings)):
        assert portfolio.orders.columns[:4] == ["loan_id", "amount", "expected_return", "risk"]
        assert portfolio.orders.is_empty()
        assert describe(portfolio.summary).startswith("No orders: there are no listings. $15,000 stays in cash.")
    assert frontier(scores, settings).is_empty()


def test_negative_returns():
    scores = market([-0.02, -0.04])
    assert "offer for $100 is -2.00%" in refusal(scores, budget=100, **NO_CAP)
    assert "No portfolio beats the risk-free rate of 2.50%" in refusal(scores, objective="best_sharpe")
    assert ask(scores, budget=100, target_return="-2.5%", **NO_CAP)[0] == {"a": 75, "b": 25}


@pytest.mark.parametrize("aim", [{}, {"objective": "best_sharpe"}, {"objective": "most_return", "max_risk": 0}])
def test_zero_risk(aim):
    amounts, summary = ask(market([0.06, 0.09], [0.0, 0.1]), budget=1000, **aim, **NO_CAP)
    assert amounts == {"a": 1000}
    assert (summary["risk"], summary["sharpe"]) == (0, None)


def test_notes_of_cents_add_up():
    amounts, summary = ask(market([0.07] * 3, available=0.3), budget=0.9, note=0.1, **NO_CAP)
    assert amounts == dict.fromkeys("abc", 0.3)
    assert summary["cash_left_reason"] is None


def test_a_minimum_stake_is_rounded_up_to_whole_notes():
    assert sorted(ask(market([0.07] * 8), budget=150, min_stake=60, **NO_CAP)[0].values()) == [75, 75]


@pytest.mark.parametrize(
    ("cap", "column", "values", "named"),
    [
        ("grade_cap", "grade", ["A", "B"], "a"),
        ("term_cap", "term_months", [60, 36], 60),
        ("term_cap", "term_months", [60.0, 36.0], "60"),
        ("purpose_cap", "purpose", ["small_business", None], "Small business"),
        ("state_cap", "state", ["CA", "NY"], "CA"),
    ],
)
def test_a_named_group_is_capped_however_it_is_spelt(cap, column, values, named):
    amounts, summary = ask(market([0.07, 0.07], **{column: values}), budget=1000, **{cap: {named: "20%"}}, **NO_CAP)
    assert amounts == {"a": 200, "b": 800}
    assert len(summary["full_groups"]) == 1


def test_a_cap_that_cannot_apply_is_never_passed_over_in_silence():
    with pytest.raises(SettingsError, match="needs a state column"):
        ask(market([0.07]), state_cap=0.5)
    assert "No listing has the grade z" in describe(ask(market([0.07], grade="A"), grade_cap={"Z": 0.1})[1])


@pytest.mark.parametrize(
    ("settings", "bought", "left_out"),
    [
        ({}, "ade", {"outside the history": 1, "expired": 1}),
        ({"keep_flagged": True}, "abde", {"expired": 1}),
        ({"keep_expired": True}, "acde", {"outside the history": 1}),
        ({"where": "fico > 700"}, "a", {"outside the history": 1, "expired": 1, "filtered out": 2}),
    ],
)
def test_flagged_expired_and_filtered_listings_are_left_out(settings, bought, left_out):
    today, stretched = date(2024, 5, 2), "hazards extrapolated beyond month 30"
    scores = market(
        [0.07] * 5,
        flags=["", "the income is unlike any other", None, stretched, "purpose is x; outside the history: y"],
        outside_history=[False, True, None, False, False],
        snapshot_date=today,
        expiry_date=[today, today, date(2024, 5, 1), None, date(2024, 6, 1)],
        review_status="approved",
        fico=[720, 720, 720, 650, None],
    )
    amounts, summary = ask(scores, **settings)
    assert sorted(amounts) == list(bought)
    assert (summary["left_out"], summary["listings"]) == (left_out, 5)
    assert {"expiry_date", "review_status"} <= set(choose(scores, PortfolioSettings(**settings)).orders.columns)


def test_where_flags_are_only_text_any_flag_counts():
    amounts, summary = ask(market([0.07] * 3, flags=["", "Risiko ungeprüft", None]))
    assert (sorted(amounts), summary["left_out"]) == (["a", "c"], {"flagged": 1})


@pytest.mark.parametrize(
    ("column", "values", "fault"),
    [
        ("loan_id", ["a", "a"], "loan_id is repeated"),
        ("loan_id", ["a", None], "loan_id is empty"),
        ("loan_id", ["a", ""], "loan_id is empty"),
        ("expected_return", [0.07, None], "expected_return is empty"),
        ("expected_return", [0.07, np.nan], "expected_return is no number"),
        ("expected_return", [0.07, 7.0], "6% should be 0.06"),
        ("risk", [0.1, None], "risk is empty"),
        ("risk", [0.1, -0.1], "risk is negative"),
        ("risk", ["0.1", "high"], "risk is no number"),
        ("available", [100, None], "available is empty"),
        ("available", [100.0, np.inf], "available is no number"),
        ("available", [100, -25], "available is negative"),
    ],
)
def test_faulty_scores_are_refused_by_row(column, values, fault):
    with pytest.raises(InputError, match=rf"{fault} \(first in row {1 if 'repeated' in fault else 2}"):
        ask(market([0.07, 0.07]).with_columns(pl.Series(column, values)))


def test_scores_need_their_four_columns():
    with pytest.raises(InputError, match="lack risk, available"):
        ask(market([0.07]).drop("risk", "available"))


def test_a_listing_whose_flag_says_why_it_has_no_score_is_left_out():
    amounts, summary = ask(market([0.07, None], [0.1, None], flags=["", "the term is missing"]))
    assert (list(amounts), summary["left_out"]) == (["a"], {"could not be scored": 1})


@pytest.mark.parametrize(
    ("settings", "available", "offer", "cause"),
    [
        ({"max_per_loan": 500}, 5000, "7.00%", "the cap of $500 for one loan (otherwise 10.00%)"),
        ({"grade_cap": {"G": 0.25}}, 5000, "5.50%", "the cap by grade (otherwise 10.00%)"),
        ({}, 500, "7.00%", "what the listings still need (otherwise 10.00%)"),
        ({"where": "grade = 'A'"}, 5000, "4.00%", "the filter (otherwise 10.00%)"),
        ({"grade_cap": {"G": 0.5}, "max_per_loan": 500}, 5000, "7.00%", "the limits taken together (otherwise 10.00%)"),
    ],
)
def test_a_target_out_of_reach_names_the_limit_that_binds_and_no_other(settings, available, offer, cause):
    scores = market([0.10, 0.04], available=available, grade=["G", "A"], state=["CA", "NY"])
    settings = {"budget": 1000, "state_cap": {"NY": 1}} | NO_CAP | settings
    message = refusal(scores, **settings, target_return=0.09)
    assert f"the most these listings offer for $1,000 is {offer}. The cause is {cause}." in message
    assert ask(scores, **settings, target_return=offer)[1]["invested"] == 1000


def test_no_limit_is_blamed_when_no_listing_offers_enough():
    assert refusal(market([0.05, 0.05]), budget=100, **NO_CAP) == (
        "A return of 6.00% is out of reach: the most these listings offer for $100 is 5.00%. "
        "Ask for 5.00%, or wait for other listings."
    )


def test_a_risk_out_of_reach_names_its_cause():
    message = refusal(market([0.07] * 4), budget=100, min_stake=100, objective="most_return", max_risk=0.06)
    assert "allow is 10.000%. The cause is the minimum stake of $100 (otherwise 5.000%)" in message


def test_a_target_and_a_risk_limit_must_both_hold():
    scores, settings = market([0.05, 0.07], [0.0, 0.2]), {"budget": 100, **NO_CAP}
    assert "it takes 10.000%" in refusal(scores, max_risk=0.09, **settings)
    assert ask(scores, max_risk=0.1, **settings)[0] == {"a": 50, "b": 50}


@pytest.mark.parametrize("limits", [{}, {"grade_cap": 0.3, "min_stake": 50}])
@pytest.mark.parametrize(
    ("aim", "setting", "step"),
    [({}, "target_return", 1e-4), ({}, "target_irr", 1e-4), ({"objective": "most_return"}, "max_risk", -1e-5)],
)
def test_what_a_refusal_offers_works_and_a_step_more_does_not(listings, forecast, limits, aim, setting, step):
    scores, settings = listings(60), limits | aim | {"budget": 3000}
    message = refusal(scores, forecast, **settings, **{setting: 0.5 if step > 0 else 0.0001})
    offer = float(re.search(r"Ask for ([\d.]+)%", message)[1]) / 100
    assert choose(scores, PortfolioSettings(**settings, **{setting: offer}), forecast=forecast).summary["orders"]
    assert "out of reach" in refusal(scores, forecast, **settings, **{setting: offer + step})


def test_a_target_irr_is_met_by_cash_worked_out_month_by_month(listings, forecast):
    portfolio = choose(listings(80), PortfolioSettings(target_irr="8.5%"), forecast=forecast)
    value = 0
    for order in portfolio.detailed.iter_rows(named=True):
        payment = order["amount"] * Contract(order["interest_rate"], order["term_months"]).installment
        months = np.arange(1, order["term_months"] + 1)
        value += (payment * (1 - order["hazard"]) ** months / 1.085 ** (months / 12)).sum()
    assert 15_000 <= value <= 15_001
    assert portfolio.summary["irr"] == pytest.approx(0.085, abs=5e-5)
    assert portfolio.summary["target_return"] is None


def test_a_target_irr_needs_a_model():
    with pytest.raises(SettingsError, match="Give a target return"):
        ask(market([0.07]), target_irr=0.06)


@pytest.mark.parametrize("limits", [{}, {"grade_cap": 0.3}])
def test_the_frontier_rises_from_the_safest_choice_to_the_highest_and_every_choice_lies_on_it(listings, limits):
    scores = listings(120)
    gains, risks = frontier(scores, PortfolioSettings(**limits)).to_numpy().T
    assert (np.diff(gains) > 0).all()
    assert (np.diff(risks) > 0).all()
    assert risks[0] == pytest.approx(ask(scores, target_return=-0.5, **limits)[1]["risk"])
    assert gains[-1] == pytest.approx(best_return(scores, PortfolioSettings(**limits)).summary["expected_return"])
    for aim in ({"target_return": gains[5]}, {"objective": "most_return", "max_risk": risks[7]}):
        summary = ask(scores, **aim, **limits)[1]
        assert summary["risk"] == pytest.approx(np.interp(summary["expected_return"], gains, risks), rel=0.005)
    assert ask(scores, objective="best_sharpe", **limits)[1]["sharpe"] >= 0.998 * ((gains - 0.025) / risks).max()


@pytest.mark.parametrize(
    ("notes", "broken"),
    [
        ([5, 4, 0], "the budget"),
        ([1, 3, 0], "the minimum stake"),
        ([0, 3, 3], "what listings need"),
        ([6, 0, 0], "the cap for one loan"),
        ([0, 5, 0], "the cap by grade"),
        ([2, 0, 2], "the target"),
    ],
)
def test_a_wrong_answer_from_the_solver_never_becomes_orders(monkeypatch, notes, broken):
    from lendfolio.portfolio import choice
    from lendfolio.portfolio.objectives import Answer

    monkeypatch.setattr(choice, "_for_return", lambda *_: Answer(np.array(notes), "variance", 1.0, 1.0))
    scores = market([0.07, 0.15, 0.0], available=[500, 500, 50], grade=["A", "B", "C"])
    with pytest.raises(RuntimeError, match=f"breaks {broken}, so"):
        ask(scores, budget=200, min_stake=50, max_per_loan=125, grade_cap={"B": 0.5})
