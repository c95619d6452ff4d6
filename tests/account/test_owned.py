"""What is held counts towards cash, caps and risk."""

import numpy as np
import polars as pl
import pytest

from lendfolio.account import owned_from
from lendfolio.errors import InfeasibleError, InputError
from lendfolio.loans import Contract
from lendfolio.portfolio import PortfolioSettings, choose, describe

SCORES = pl.DataFrame(
    {"loan_id": ["a", "b"], "expected_return": 0.07, "risk": 0.1, "available": 1000.0, "grade": ["A", "B"]}
)


def ask(owned, scores=SCORES, **settings):
    portfolio = choose(scores, PortfolioSettings(**{"budget": 1000, "max_per_loan": 1000} | settings), owned)
    return dict(portfolio.orders.select("loan_id", "amount").iter_rows()), portfolio.summary


def holding(loan_id, amount, scores=SCORES, **columns):
    return owned_from(pl.DataFrame({"loan_id": loan_id, "amount": amount, **columns}), scores)


def test_new_money_evens_out_the_risk_of_the_whole_account():
    amounts, summary = ask(holding(["a", "a"], [100, 200]))
    assert amounts == {"a": 200, "b": 500}
    assert (summary["placed"], summary["held"], summary["cash"]) == (300, 300, 700)
    assert summary["account_risk"] == pytest.approx(0.1 / np.sqrt(2))


def test_holdings_count_towards_the_cap_for_one_loan():
    assert ask(holding("a", 90), max_per_loan=200)[0] == {"a": 100, "b": 200}
    amounts, summary = ask(holding("a", 250), max_per_loan=200)
    assert (amounts, summary["left_out"]) == ({"b": 200}, {"already held up to the cap for one loan": 1})


def test_holdings_that_are_no_longer_listed_count_towards_group_caps():
    assert ask(holding("old", 300, grade="A"), grade_cap={"A": 0.4})[0] == {"a": 100, "b": 600}
    assert ask(holding("old", 500, grade="A"), grade_cap={"A": 0.4})[0] == {"b": 500}


def test_holdings_count_towards_the_risk_limit():
    with pytest.raises(InfeasibleError, match=r"counting what is already held, is 27\.010%"):
        ask(holding("old", 900, risk=0.3), objective="most_return", max_risk=0.1)


def test_a_holding_of_which_nothing_is_known_still_counts_and_the_user_is_told():
    _, summary = ask(holding("old", 500), grade_cap=0.5)
    assert summary["account_risk"] == pytest.approx(np.linalg.norm([50, 25, 25]) / 1000)
    assert "count at the median risk" in describe(summary)
    assert "The grade of 1 of the loans held is unknown" in describe(summary)


def test_holdings_beyond_the_budget_leave_nothing_to_invest():
    amounts, summary = ask(holding("old", 1200))
    assert (amounts, summary["cash_left"]) == ({}, 0)
    assert "leaves $0 to invest" in describe(summary)


@pytest.mark.parametrize(("needs_today", "bought"), [(300.0, 100), (150.0, 150)], ids=["same file", "newer file"])
def test_a_placed_order_comes_off_what_its_listing_needs_just_once(needs_today, bought):
    scores = SCORES.head(1).with_columns(available=needs_today)
    assert ask(holding("a", 200, scores, available=300.0), scores)[0] == {"a": bought}


def test_the_book_turns_stakes_into_balances_and_cash(book, forecast):
    stakes = pl.DataFrame({"loan_id": ["current", "repaid", "lost", "not issued"], "amount": 100.0})
    owned = owned_from(stakes, SCORES, book, forecast)
    received, balance = 100 * Contract(0.12, 36).installment * (12 + 36 + 6), 100 * Contract(0.12, 36).balance(12)
    assert dict(owned.positions.select("loan_id", "balance").iter_rows()) == pytest.approx(
        {"current": balance, "not issued": 100}
    )
    assert owned.cash(1000) == pytest.approx(600 + received)
    # With no hazard, the running loan's balance earns its interest rate without risk.
    assert owned.positions.select("expected_return", "risk").row(0) == pytest.approx((0.12, 0), abs=1e-6)
    assert ask(owned, grade_cap={"B": 0.2})[0] == {"a": 650, "b": 125}


@pytest.mark.parametrize(
    ("loan_id", "amount", "fault"),
    [(None, 25, "loan_id is empty"), ("a", None, "empty or negative"), ("a", -25, "negative"), ("a", "x", "no number")],
)
def test_faulty_holdings_are_refused(loan_id, amount, fault):
    with pytest.raises(InputError, match=fault):
        holding([loan_id], [amount])
