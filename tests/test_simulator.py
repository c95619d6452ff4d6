from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lendfolio.reading import read_bids, read_loans
from lendfolio.simulator import Marketplace, Shock, write_marketplace

SMALL = Marketplace(loans=1500, listings=50, investors=40, bids_per_loan=5)


def test_it_is_seeded():
    assert SMALL.book().equals(replace(SMALL).book())
    assert not SMALL.book().equals(replace(SMALL, seed=1).book())


def test_its_files_read_back_as_the_same_marketplace(tmp_path):
    paths = write_marketplace(SMALL, tmp_path)
    for kind, loans in {"loans": SMALL.book(), "listings": SMALL.open_listings()}.items():
        same = [name for name in loans.columns if name not in ("days_late", "listed_date")]
        assert_frame_equal(read_loans(paths[kind]).loans.select(same), loans.select(same), abs_tol=0.011)
    funded = read_bids([paths["bids"]]).bids.group_by("loan_id").agg(funded=pl.sum("amount"))
    book = SMALL.book().join(funded, "loan_id")
    assert book["funded"].to_numpy() == pytest.approx(book["amount"].to_numpy(), abs=0.2)
    assert set(book["status"]) == {"current", "late", "repaid", "defaulted"}


def test_a_shock_changes_nothing_before_it_starts():
    shocked = replace(SMALL, shock=Shock(date(2023, 1, 1), 2))
    outcome = ("status", "paid", "last_payment_date")
    before = [market.book(date(2022, 8, 1)).select(outcome) for market in (SMALL, shocked)]
    assert before[0].equals(before[1])
    assert shocked.book().filter(status="defaulted").height > 1.2 * SMALL.book().filter(status="defaulted").height
