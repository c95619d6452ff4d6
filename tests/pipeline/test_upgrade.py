"""A workspace that release 0.1.0 itself wrote, with what that release said of it, and its manual."""

import csv
import json
import shutil
import sys
import tarfile
from itertools import count
from pathlib import Path

import pytest
import yaml
from dulwich import porcelain

from lendfolio import Bundle
from lendfolio.reading import read_bids, read_loans
from lendfolio.reports.facts import read_facts
from lendfolio.reports.page import render
from lendfolio.workspace.params import WORKSPACE, load_params
from tests.manual import blocks, commands, mentioned_commands

ROOT = Path(__file__).parents[2]
LISTINGS, BIDS = "data/raw/listings/listings.csv", "data/raw/bids/bids.csv"
KILLED_AT_A_WRITE = """
import os, sys
from lendfolio.workspace import upgrade
from lendfolio.workspace.opening import open_workspace

writes = iter(range(int(sys.argv[1])))

def die_when_due(event, arguments):
    is_write = event == "os.rename" or (event == "shutil.copyfile" and str(arguments[0]).endswith(".yaml"))
    if is_write and next(writes, None) is None:
        os._exit(9)

sys.addaudithook(die_when_due)
open_workspace()
"""


@pytest.fixture
def release(tmp_path):
    with tarfile.open(ROOT / "tests/releases/0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    porcelain.init(tmp_path / "work").close()
    return tmp_path


@pytest.fixture
def old(release, desk_at):
    return desk_at(release / "work")


def contents(folder, *names):
    files = (path for name in names for path in [folder / name, *(folder / name).rglob("*")] if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def released_cells(path):
    """The cells as they were written. Reasons are words, which a release may improve, and the IRR is new."""
    with path.open(encoding="utf-8", newline="") as file:
        return [[cell for cell in row.items() if cell[0] not in ("reasons", "irr")] for row in csv.DictReader(file)]


def test_the_first_command_backs_up_upgrades_and_says_so(old):
    stored = contents(old.root, "params.yaml", "dvc.yaml", "ledger", "registry")
    said = old.lendfolio("orders", "list")
    (backup,) = old.root.glob(".lendfolio/backups/*")
    assert f"from format 1 to {WORKSPACE.current}" in said
    assert backup.name in said
    assert contents(backup, "params.yaml", "dvc.yaml", "ledger", "registry") == stored
    assert "Upgraded" not in old.lendfolio("orders", "list")

    graph, present = (yaml.safe_load((folder / "dvc.yaml").read_text()) for folder in (old.root, ROOT))
    assert graph["stages"].pop("count")["cmd"] == "python count.py"
    assert graph == present
    for name in ("params.yaml", "dvc.yaml"):
        comments = [line.partition("#")[2] for line in stored[Path(name)].decode().splitlines()]
        assert [comment for comment in comments if comment not in old.read(name).decode()] == []
    assert yaml.safe_load(old.read("params.yaml"))["portfolio"]["target_return"] == "3%"
    assert load_params(old.root / "params.yaml").portfolio.target_irr is None


def test_its_champion_gives_the_same_scores_and_its_orders_are_still_placed(old, release):
    old.lendfolio("score", LISTINGS, "--bids", BIDS, "-o", "scores.csv")
    assert released_cells(old.root / "scores.csv") == released_cells(release / "expected/scores.csv")

    lists, log, holdings = (
        json.loads((release / f"expected/{name}.json").read_bytes()) for name in ("lists", "log", "holdings")
    )
    assert old.lendfolio("orders", "list", "--json") == lists
    assert lists[0]["placed"] == 2000
    assert old.lendfolio("models", "log", "--json") == log
    now = old.lendfolio("holdings", "--json")
    assert now["not_in_book"] == holdings["not_in_book"]
    assert now["total"] == pytest.approx(holdings["total"])
    assert load_params(old.root / "params.yaml").portfolio.risk_model == "correlated"  # unlike its lists' own
    for listed in lists[:2]:  # one from each version
        assert old.lendfolio("orders", "reproduce", listed["id"], "--json")["reproduced"]


def test_a_saved_bundle_opens_from_python_with_no_workspace(release):
    bundle, work = Bundle.load(release / "work/models/champion/bundle"), release / "work"
    bundle.save(release / "again")
    scores = Bundle.load(release / "again").score(read_loans(work / LISTINGS).loans, read_bids([work / BIDS]).bids)
    expected = (release / "expected/scores.csv").read_text().splitlines()[1:]
    assert scores["pd"].to_list() == [float(line.split(",")[1]) for line in expected]
    assert scores["hazard_error"].min() >= bundle.card["statuses"]["defaulted"] ** -0.5 - 1e-6


def test_the_figures_of_its_last_run_still_make_a_page(release):
    facts = read_facts(release / "work/reports/summary.json")
    page = render(facts)
    assert f"risk {facts['portfolio']['summary']['risk']:.2%}" in page
    assert "takes defaults to be independent" in page


@pytest.mark.parametrize("command", [("lendfolio", "run"), pytest.param(("dvc", "repro"), marks=pytest.mark.thorough)])
def test_its_next_run_keeps_the_rollback_the_orders_and_the_users_stage(old, release, command):
    (old.root / "count.txt").unlink()
    old.set(portfolio={"risk_model": "independent"})  # the changelog's step to keep the release's orders
    assert "Upgraded this workspace" in old(*command)
    assert old.facts["champion"]["version"] == 1
    assert released_cells(old.root / "reports/orders.csv") == released_cells(release / "expected/orders.csv")
    assert int(old.read("count.txt")) == len(old.rows("reports/orders.csv"))
    assert b"Walk-forward backtest" in old.read("reports/index.html")
    assert all((old.root / name).exists() for name in ("gx/expectations/loans.json", "reports/drift.html"))


def test_a_kill_at_any_write_loses_nothing(old, desk_at, tmp_path):
    stored = contents(old.root, "params.yaml", "dvc.yaml", "ledger", "registry")
    whole = desk_at(shutil.copytree(old.root, tmp_path / "whole"))
    whole.lendfolio("orders", "list")
    for writes in count():
        desk = desk_at(shutil.copytree(old.root, tmp_path / f"killed-{writes}"))
        with desk.started(sys.executable, "-c", KILLED_AT_A_WRITE, writes) as attempt:
            if attempt.wait(60) == 0:
                break
            assert attempt.returncode == 9, attempt.stderr.read()
        assert desk.lendfolio("orders", "list", "--json")[0]["placed"] == 2000
        (backup,) = desk.root.glob(".lendfolio/backups/format-*")
        assert contents(backup, "params.yaml", "dvc.yaml", "ledger", "registry") == stored
        assert contents(desk.root, "params.yaml", "dvc.yaml") == contents(whole.root, "params.yaml", "dvc.yaml")
    assert writes >= 6


def test_a_bad_setting_is_named_before_anything_is_written(old):
    (old.root / "params.yaml").write_bytes(old.read("params.yaml").replace(b"  note:", b"  nots:"))
    stored = contents(old.root, "params.yaml", "dvc.yaml")
    assert "Did you mean note?" in old.lendfolio("orders", "list", code=2)
    assert contents(old.root, "params.yaml", "dvc.yaml") == stored


def test_every_command_and_option_in_its_manual_still_exists(release):
    assert len(mentioned_commands(release / "manual")) > 40


@pytest.mark.thorough
def test_the_python_examples_in_its_manual_still_run(old, release):
    *library, launching = blocks(release / "manual/docs/python.md", "python")
    (old.root / "library.py").write_text("\n".join([*library, *blocks(release / "manual/docs/studies.md", "python")]))
    said = old(sys.executable, "library.py")
    assert "orders for $2,000" in said
    assert "Every loan" in said
    (old.root / "launching.py").write_text(launching.replace('"work"', '"."'))
    assert "Upgraded this workspace" in old(sys.executable, "launching.py")
    assert old.facts["portfolio"]["summary"]["budget"] == 5000


@pytest.mark.thorough
def test_the_commands_in_its_manual_still_run(old, release, desk_at):
    manual, beside = release / "manual", desk_at(release)
    ((typed, *printed),) = (block.splitlines() for block in blocks(manual / "docs/your-data.md", "console"))
    assert desk_at(manual)(*typed.split()[1:]).splitlines()[:2] == printed[:2]

    # The examples need a larger book than the archive has room for, with the years that they name.
    market = "--loans 2500 --months 60 --end 2012-12 --investors 40 --bids-per-loan 3"
    beside.lendfolio("simulate", "market", *market.split())
    initialise, run = commands(manual / "README.md")
    desk_at(release / "market").lendfolio(*initialise)
    desk_at(release / "market/work").lendfolio(*run)

    old.lendfolio("models", "promote", 2)
    for words in commands(manual / "docs/operating.md"):
        old.lendfolio(*words)
    for kind in ("loans", "listings", "bids"):
        shutil.copy(release / f"market/{kind}.csv", old.root / "data/raw" / kind)
    shutil.copy(release / "market/listings.csv", old.root)
    old.set(portfolio={"budget": 15_000}, valuation={"fusion": "residual"})
    old.lendfolio("score", "listings.csv", "-o", "scores.csv")
    for words in [*commands(manual / "docs/investing.md"), *commands(manual / "docs/studies.md")]:
        old.lendfolio(*words)
    old.set(**yaml.safe_load(blocks(manual / "docs/parameters.md", "yaml")[0]))
    old.lendfolio("run")
