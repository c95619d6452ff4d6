from datetime import date

import polars as pl
import pytest

from lendfolio.loans import observe
from lendfolio.loans.timeline import PRECEDENTS
from lendfolio.reading.past_arrears import with_precedents
from lendfolio.settings.history import HistorySettings
from lendfolio.simulator import Marketplace

MARKET = Marketplace(loans=12_000, listings=0, months=30, investors=0)
WRONG = HistorySettings(late_default_chance=(0.05,))


def merged(*months):
    return with_precedents(MARKET.book(), pl.concat(MARKET.book(date(2024, month, 1)) for month in months))


def test_earlier_tapes_overrule_a_wrong_assumption():
    ended = MARKET.book(date(2031, 1, 1)).select("loan_id", end="status", last="last_payment_date")
    paid_no_more = (pl.col("end") == "defaulted") & pl.col("last").eq_missing(pl.col("last_payment_date"))
    late = observe(merged(*range(1, 13)), WRONG).filter(status="late").join(ended, on="loan_id")
    by_arrears = late.group_by("months_behind").agg(pl.mean("default_chance"), came=paid_no_more.mean())
    assert by_arrears.height == 4
    assert by_arrears["default_chance"].to_list() == pytest.approx(by_arrears["came"].to_list(), abs=0.1)


def test_tapes_too_recent_to_have_shown_a_default_are_no_evidence():
    assert not set(PRECEDENTS) & set(merged(9, 10, 11, 12).columns)


def test_only_late_loans_are_given_a_chance():
    book = observe(merged(1, 12), WRONG).filter(pl.col("status") != "late")
    assert book["default_chance"].to_list() == (book["status"] == "defaulted").to_list()


def test_a_rewound_book_knows_nothing_of_later_tapes():
    then = HistorySettings(as_of="2024-03-31")
    assert observe(merged(*range(1, 13)), then)["default_chance"].equals(observe(MARKET.book(), then)["default_chance"])
