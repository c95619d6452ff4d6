import json
import os
import shutil

import numpy as np
import polars as pl
import pytest

from lendfolio.account import Ledger, owned_from
from lendfolio.errors import InputError
from lendfolio.portfolio import PortfolioSettings, choose


def orders(**amounts):
    return pl.DataFrame({"loan_id": list(amounts), "amount": list(amounts.values())}, {"loan_id": str, "amount": float})


def owned(ledger):
    return dict(ledger.stakes().group_by("loan_id").agg(pl.col("amount").sum()).iter_rows())


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger [1]")


def test_only_placed_orders_are_owned(ledger):
    assert ledger.lists().is_empty()
    first = ledger.record(orders(a=25, b=50, c=100), {"why": "a test"})
    assert (owned(ledger), ledger.manifest(first)) == ({}, {"why": "a test"})
    ledger.mark(first, "placed", ("a", "b"))
    ledger.mark(first, "cancelled", ("b",))
    assert owned(ledger) == {"a": 25}
    assert ledger.orders(first)["order_status"].to_list() == ["placed", "cancelled", "proposed"]
    assert ledger.lists().drop("recorded").rows() == [(first, 3, 175, 100, 25, 50)]


def test_marking_twice_changes_nothing(ledger):
    first = ledger.record(orders(a=25, b=50), {})
    assert ledger.mark(first, "placed")["amount"] == 75
    again = ledger.mark(first, "placed")
    assert (again["orders"], again["unchanged"], owned(ledger)) == (0, 2, {"a": 25, "b": 50})


@pytest.mark.parametrize("cancel_all_first", [False, True])
def test_placing_a_list_passes_over_orders_cancelled_by_name(ledger, cancel_all_first):
    first = ledger.record(orders(a=25, b=50), {})
    if cancel_all_first:
        ledger.mark(first, "cancelled")
    ledger.mark(first, "cancelled", ("a",))
    ledger.mark(first, "placed")
    assert owned(ledger) == {"b": 50}
    ledger.mark(first, "placed", ("a",))
    assert owned(ledger) == {"a": 25, "b": 50}


@pytest.mark.parametrize("place_all_first", [False, True])
def test_cancelling_a_list_passes_over_orders_placed_by_name(ledger, place_all_first):
    first = ledger.record(orders(a=25, b=50), {})
    if place_all_first:
        ledger.mark(first, "placed")
    ledger.mark(first, "placed", ("a",))
    assert ledger.mark(first, "cancelled")["unchanged"] == 1
    assert owned(ledger) == {"a": 25}


def test_the_same_orders_are_one_list_until_something_is_marked(ledger):
    first = ledger.record(orders(a=25, b=50), {})
    assert ledger.record(orders(b=50, a=25), {"made": "again"}) == first
    assert ledger.manifest(first) == {}
    ledger.mark(first, "cancelled", ("a", "b"))
    second = ledger.record(orders(a=25, b=50), {})
    ledger.mark(second, "placed")
    assert owned(ledger) == {"a": 25, "b": 50}
    third = ledger.record(orders(a=25, b=50), {})
    assert ledger.mark(third, "placed")["also_placed_in_other_lists"] == ["a", "b"]
    assert owned(ledger) == {"a": 50, "b": 100}


def test_the_latest_list_is_the_last_one_proposed_even_if_it_was_proposed_before(ledger):
    for amount in (25, 50, 25):
        last = ledger.record(orders(a=amount), {})
    assert ledger.lists()["id"][-1] == ledger.mark("latest", "placed")["id"] == last
    assert owned(ledger) == {"a": 25}


def test_a_wrong_id_marks_nothing(ledger):
    with pytest.raises(InputError, match="No order list"):
        ledger.mark("latest", "placed")
    ids = [ledger.record(orders(a=25 * notes), {}) for notes in range(1, 18)]
    initials = [each[0] for each in ids]
    for list_id, loan_ids, message in [
        ("", (), "No order list"),
        ("../lists", (), "No order list"),
        (max(initials, key=initials.count), (), "More than one"),
        (ids[0][:7].upper(), ("a", "z"), "no order for 'z'"),
    ]:
        with pytest.raises(InputError, match=message):
            ledger.mark(list_id, "placed", loan_ids)
    assert owned(ledger) == {}


def test_a_statement_of_outside_holdings_replaces_the_last(ledger):
    ledger.mark(ledger.record(orders(a=25), {}), "placed")
    for _ in range(2):
        ledger.set_outside(orders(a=100, x=50))
    assert owned(ledger) == {"a": 125, "x": 50}
    assert ledger.stakes(orders(y=10))["amount"].to_list() == [25, 10]
    with pytest.raises(InputError, match="negative"):
        ledger.set_outside(orders(a=-1))
    assert owned(ledger) == {"a": 125, "x": 50}
    ledger.set_outside(orders())
    assert owned(ledger) == {"a": 25}


def test_a_moved_ledger_is_the_same(ledger, tmp_path):
    ledger.mark(ledger.record(orders(**{"=1+1": 25, "007": 50}), {}), "placed")
    assert owned(Ledger(shutil.move(ledger.folder, tmp_path / "moved"))) == {"=1+1": 25, "007": 50}


@pytest.mark.parametrize("crash_at", range(4))
def test_a_crash_at_any_write_leaves_each_step_done_or_undone(ledger, monkeypatch, tmp_path, crash_at):
    """The folder is copied as it stands just before a rename, which is what a power cut would leave."""
    writes, sync = [], os.fsync

    def copy_and_sync(descriptor):
        writes.append(shutil.copytree(ledger.folder, tmp_path / f"crash {len(writes)}"))
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", copy_and_sync)
        ledger.mark(ledger.record(orders(a=25, b=50), {}), "placed")
    assert len(writes) == 4
    survivor = Ledger(writes[crash_at])
    assert (owned(survivor), survivor.lists()["proposed"].to_list()) == ({}, [75] if crash_at >= 2 else [])
    survivor.mark(survivor.record(orders(a=25, b=50), {}), "placed")
    assert owned(survivor) == {"a": 25, "b": 50}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2})), "format 2.*Upgrade"),
        (lambda path: path.write_text(path.read_text()[:50]), "damaged"),
        (lambda path: path.write_text("[]"), "damaged"),
        (lambda path: path.unlink(), "000001 is missing"),
    ],
)
def test_a_mark_that_cannot_be_read_stops_everything_rather_than_free_its_money(ledger, spoil, message):
    ledger.mark(ledger.record(orders(a=25), {}), "placed")
    ledger.mark(ledger.record(orders(b=25), {}), "placed")
    spoil(next(ledger.owned_folder.glob("000001-*")))
    with pytest.raises(InputError, match=message):
        ledger.stakes()


@pytest.mark.parametrize("seed", range(3))
def test_daily_runs_never_spend_money_twice_or_pile_into_a_loan(ledger, listings, seed):
    rng, scores = np.random.default_rng(seed), listings(40, seed, available=200.0)
    settings = PortfolioSettings(budget=5000, grade_cap=0.3, target_return=0.05)
    for day in range(6):
        portfolio = choose(scores, settings, owned_from(ledger.stakes(), scores))
        today = ledger.record(portfolio.detailed, {})
        if day < 4:
            ledger.mark(today, "placed", tuple(rng.choice(portfolio.orders["loan_id"], 8)))
            ledger.mark(today, "cancelled", tuple(rng.choice(portfolio.orders["loan_id"], 2)))
        else:
            ledger.mark(today, "placed")
        assert max(owned(ledger).values()) <= 200
        assert ledger.stakes().group_by("grade").agg(pl.col("amount").sum())["amount"].max() <= 1500
    assert sum(owned(ledger).values()) == 5000
    assert portfolio.orders.is_empty()
    assert "already placed" in portfolio.summary["cash_left_reason"]
