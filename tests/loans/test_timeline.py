from datetime import date

import polars as pl
import pytest

from lendfolio.errors import SettingsError
from lendfolio.loans import observe, restrict
from lendfolio.settings.history import HistorySettings

AS_OF = HistorySettings(as_of=date(2023, 7, 1))


def test_late_loans_count_by_how_far_behind_they_are(market):
    chances = dict(observe(market.book()).filter(status="late").select("months_behind", "default_chance").rows())
    assert chances == {1: 0.35, 2: 0.65, 3: 0.8, 4: 0.9}


def test_rewinding_knows_the_defaults_that_were_charged_off_by_then_and_no_others(market):
    rewound = observe(market.book(), AS_OF)
    then = market.book(date(2023, 6, 1))
    assert rewound["loan_id"].equals(then["loan_id"])
    assert rewound.filter(status="defaulted")["loan_id"].equals(then.filter(status="defaulted")["loan_id"])
    assert rewound["last_payment_date"].max() == date(2023, 2, 1)


def test_any_later_snapshot_rewinds_to_the_same_book(market):
    assert observe(market.book(), AS_OF).equals(observe(market.book(date(2024, 2, 1)), AS_OF))


def test_a_date_after_the_snapshot_is_refused(market):
    with pytest.raises(SettingsError, match="after the book's snapshot"):
        observe(market.book(), HistorySettings(as_of=date(2030, 1, 1)))


def test_the_history_can_be_restricted_by_date_and_by_any_column(market):
    book = observe(market.book())
    part = restrict(book, HistorySettings(issued_from=date(2023, 1, 1), where="term_months = 36"))
    assert part.equals(book.filter(pl.col("issue_date").dt.year() >= 2023, term_months=36))
    with pytest.raises(SettingsError, match=r"history\.where"):
        restrict(book, HistorySettings(where="colour = 'red'"))
