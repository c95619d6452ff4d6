"""What unattended runs decide and show, without a server."""

import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial

import httpx
import polars as pl
import pytest

from flows.artifacts import ARTIFACTS
from lendfolio.errors import CancelledError, SettingsError
from lendfolio.files import read_json, read_parquet, write_json, write_parquet
from lendfolio.workspace import Request, cool_down, graph
from lendfolio.workspace.crew import Crew
from lendfolio.workspace.opening import open_workspace
from lendfolio.workspace.processes import plain_error
from lendfolio.workspace.stages import run_stage
from lendfolio.workspace.withholding import keep_champion, why_withheld
from tests.pipeline.processes import is_alive


@pytest.fixture
def workspace(desk):
    desk.set(operations={"max_book_age_days": 1000})
    return open_workspace(desk.root)


def shown(workspace, key):
    return next(artifact for artifact in ARTIFACTS if artifact.key == key).markdown(workspace)


def test_old_listings_withhold_orders_only_when_nobody_watches(workspace):
    listed_on = read_parquet(workspace.data / "scores/scores.parquet")["snapshot_date"].max()
    assert why_withheld(workspace) is None
    workspace.request = Request(today=listed_on + timedelta(3))
    assert why_withheld(workspace) is None
    workspace.request = Request(today=listed_on + timedelta(4))
    assert "max_listings_age_days is 3" in why_withheld(workspace)


def test_a_person_keeps_a_degraded_champion_until_the_book_has_another_month(desk, workspace):
    with pytest.raises(SettingsError, match="did not find the champion degraded"):
        keep_champion(workspace, "")
    findings = read_json(workspace.data / "monitor.json")
    findings["performance"]["verdict"] = "degraded"
    write_json(findings, workspace.data / "monitor.json")
    assert why_withheld(workspace) is None
    workspace.request = Request(today=date(2024, 12, 1))
    assert "the champion has degraded" in why_withheld(workspace)

    assert desk.lendfolio("models", "keep", "--why", "One employer closed", "--json")["action"] == "kept"
    assert why_withheld(workspace) is None
    book = read_parquet(workspace.loans)
    write_parquet(book.with_columns(pl.col("snapshot_date").dt.offset_by("1mo")), workspace.loans)
    assert "the champion has degraded" in why_withheld(workspace)


def test_only_a_retrain_that_was_asked_for_and_finished_begins_the_cool_down(workspace):
    cool_down.note_retrain(workspace)
    cool_down.note_request(workspace)
    assert not cool_down.is_cooling_down(workspace)
    cool_down.note_retrain(workspace)
    assert cool_down.is_cooling_down(workspace)


def test_stopping_a_run_ends_a_users_own_stage_and_starts_no_other(desk, workspace):
    started, crew = desk.add_endless_stage(), Crew(workspace)

    def work(name):
        with crew.shift(name):
            plan.reproduce(name, partial(run_stage, name, workspace))

    with graph.entered(workspace), graph.planned(workspace) as plan, ThreadPoolExecutor() as threads:
        mine = threads.submit(work, "mine")
        command = started()
        crew.stop()
        desk.wait_for(lambda: not is_alive(command), 20)
        assert isinstance(mine.exception(), CancelledError)
        with pytest.raises(CancelledError):
            work("publish")


def test_a_server_that_is_down_is_a_passing_fault_whichever_library_met_it():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(httpx.ConnectError) as refused:
            httpx.get(f"http://127.0.0.1:{deaf.getsockname()[1]}", trust_env=False)
    assert plain_error(refused.value, "promote").is_passing
    assert not plain_error(SettingsError("Mend it."), "promote").is_passing


def test_the_orders_artifact_has_every_order(workspace):
    path = workspace.data / "portfolio/orders.parquet"
    orders = read_parquet(path).sample(1213, with_replacement=True, seed=0)
    write_parquet(orders.with_columns(loan_id=pl.format("order{}", pl.int_range(pl.len()))), path)
    assert shown(workspace, "orders").count("| order") == 1213


def test_the_validation_artifact_shows_refused_listings(desk, workspace):
    path = desk.root / "data/raw/listings/listings.csv"
    listings = pl.read_csv(path.read_bytes(), infer_schema=False)
    is_bad = pl.int_range(pl.len()) < 7
    listings.with_columns(term=pl.when(is_bad).then(pl.lit("<b>soon")).otherwise("term")).write_csv(path)
    run_stage("listings", workspace)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in shown(workspace, "validation").splitlines()]
    assert ["", "Loan book", "Listings", "Bids"] in rows
    assert ["Rows quarantined", "0", "7", "0"] in rows
    assert sum(row[:1] == ["listings.csv"] for row in rows) == 7
    assert "<b>" not in shown(workspace, "validation")
