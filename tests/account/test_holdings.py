"""The account of holdings, worked out by hand for the four loans of `book`."""

import json

import numpy as np
import polars as pl
import pytest

from lendfolio.account import account
from lendfolio.loans import Economics
from lendfolio.reports import describe_account
from lendfolio.valuation import forecast as forecasting
from lendfolio.valuation.forecast import Forecast

PAYMENT = 100 * 0.01 / (1 - 1.01**-36)  # on a stake of $100
LIFE = (36 * PAYMENT - 100) / 12


def balance(payments):
    return 100 * 1.01**payments - PAYMENT * (1.01**payments - 1) / 0.01


def stakes(*loan_ids, **columns):
    return pl.DataFrame({"loan_id": loan_ids, "amount": 100.0, **columns}, schema_overrides={"loan_id": pl.String})


def test_a_worked_example(book, forecast):
    result = account(
        stakes("current", "late", "repaid", "lost", expected_return=[0.05, 0.07, 0.04, 0.1]), book, forecast
    )
    stops = book.filter(status="late")["default_chance"].item()
    received, to_come = PAYMENT * (12 + 10 + 36 + 6), PAYMENT * (24 + (1 - stops) * 26)
    in_money = {
        "invested": 400,
        "received": received,
        "to_come": to_come,
        "balance": balance(12) + balance(10),
        "late_balance": balance(10),
        "overdue": 2 * PAYMENT,
        "loss_to_come": stops * balance(10),
    }
    total = result["total"]
    assert {name: total[name] for name in in_money} == pytest.approx(in_money, abs=0.006)
    assert total["earned"] == pytest.approx((received + to_come - 400) / (400 * LIFE))
    assert (total["promised"], total["interest_rate"], total["closed_share"]) == pytest.approx((0.065, 0.12, 0.5))
    assert result["statuses"] == {"current": 1, "defaulted": 1, "late": 1, "repaid": 1}
    assert [(row["months_behind"], row["loans"]) for row in result["arrears"]] == [(2, 1)]

    old, new = result["vintages"]
    assert (old["vintage"], old["promised"], new["vintage"], new["promised"]) == pytest.approx(
        ("2017", 0.07, "2020", 0.06)
    )
    assert old["earned"] == pytest.approx((42 * PAYMENT - 200) / (200 * LIFE))
    cash_2017 = np.r_[-200, [2 * PAYMENT] * 6, [PAYMENT] * 30]
    cash_2020 = np.r_[-200, [2 * PAYMENT] * 10, [(2 - stops) * PAYMENT] * 26]
    in_all = np.r_[cash_2017, np.zeros(36)] + np.r_[np.zeros(36), cash_2020]
    for figures, cash in ((old, cash_2017), (new, cash_2020), (total, in_all)):
        assert cash @ (1 + figures["irr"]) ** (-np.arange(len(cash)) / 12) == pytest.approx(0, abs=1e-5)
    assert f"In arrears: ${2 * PAYMENT:.2f} overdue" in describe_account(
        json.loads(json.dumps(result, allow_nan=False))
    )


def test_the_loss_to_come_starts_from_the_loans_age_and_is_net_of_recoveries(book, forecast):
    recovering = Forecast(forecast.lifetimes, Economics(service_fee=0.01, recovery_rate=0.2))
    total = account(stakes("current"), book.with_columns(hazard=0.01), recovering)["total"]
    months = np.arange(24)
    defaulted = (0.99**months * 0.01) @ balance(12 + months)
    assert total["loss_to_come"] == pytest.approx(0.8 * defaulted, abs=0.006)
    assert total["received"] == pytest.approx(0.99 * 12 * PAYMENT, abs=0.006)
    assert total["to_come"] == pytest.approx(0.99 * (PAYMENT * sum(0.99 ** (months + 1)) + 0.2 * defaulted), abs=0.006)


@pytest.mark.parametrize("loan_id", ["current", "repaid"])
def test_a_loan_paid_on_schedule_earns_its_interest_rate(book, forecast, loan_id):
    total = account(stakes(loan_id), book, forecast)["total"]
    assert (total["earned"], total["irr"], total["promised"]) == pytest.approx((0.12, 1.01**12 - 1, None))


def test_the_whole_book_is_every_loan_in_full_however_it_is_cut_into_chunks(book, forecast, monkeypatch):
    in_full = account(book.select("loan_id", "amount"), book, forecast)
    monkeypatch.setattr(forecasting, "CHUNK", 1)
    whole = account(None, book, forecast)
    assert whole["total"] == pytest.approx(in_full["total"])
    assert describe_account(whole).startswith("The whole book on 2021-01-31: $4,000 in 4 loans")


def test_promises_are_compared_with_what_the_same_loans_earned(book, forecast):
    result = account(stakes("repaid", "lost", expected_return=[0.08, None]), book, forecast)
    assert (result["total"]["promised"], result["total"]["earned_where_promised"]) == pytest.approx((0.08, 0.12))
    assert "Those earn 12.00%" in describe_account(result)


def test_stakes_that_the_book_lacks_are_named(book, forecast):
    result = account(stakes("repaid", "new", "new"), book, forecast)
    assert result["not_in_book"] == {"loans": 1, "amount": 200, "first_ids": ["new"]}
    assert "$200 in 1 loan ('new')" in describe_account(result)
    assert account(stakes("new"), book, forecast)["total"] is None
    assert describe_account(account(stakes("new").clear(), book, forecast)).startswith("Nothing is owned yet")
