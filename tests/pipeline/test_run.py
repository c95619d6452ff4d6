import json
import shutil
import socket
import sqlite3
import sys
from contextlib import closing

import pytest

from lendfolio.workspace.investing import invest, score
from lendfolio.workspace.opening import open_workspace
from tests.stages import STAGES

LISTINGS = "data/raw/listings/listings.csv"


def test_the_first_run_spends_the_budget_in_whole_notes(trained):
    orders = trained.rows("reports/orders.csv")
    assert trained.spent == 5000
    assert all(float(order["amount"]) % 25 == 0 for order in orders)
    assert sum(float(order["amount"]) * float(order["expected_return"]) for order in orders) >= 0.05 * 5000
    assert len(trained.rows("reports/scores.csv")) == 200


def test_prefect_has_a_task_for_each_stage_and_the_artifacts(trained):
    with closing(sqlite3.connect(trained.root / ".lendfolio/prefect/prefect.db")) as database:
        assert database.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]
        assert dict(database.execute("SELECT name, state_type FROM task_run")) == dict.fromkeys(STAGES, "COMPLETED")
        artifacts = {key for (key,) in database.execute("SELECT key FROM artifact")}
        logs = [message for (message,) in database.execute("SELECT message FROM log")]
    assert artifacts == {f"lendfolio-{key}" for key in ("validation", "model", "drift", "orders")}
    assert any("Version 1 is promoted" in message for message in logs)


def test_only_what_is_out_of_date_is_redone(desk):
    desk.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.rpartition("|")[2].strip() for line in desk.lendfolio("run").splitlines()}
    assert "Everything is up to date." in imported
    assert not imported & {"prefect", "torch", "sklearn", "mlflow", "evidently", "great_expectations", "plotly"}
    del desk.environment["PYTHONPROFILEIMPORTTIME"]

    params = desk.read("params.yaml")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        desk.environment["http_proxy"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"  # which the run must not use
        assert desk.run("--budget", 2000) == {"portfolio", "report"}
    del desk.environment["http_proxy"]
    assert (desk.spent, desk.read("params.yaml")) == (2000, params)

    desk.set(portfolio={"target_return": "30%"})
    assert "Running stage 'train'" not in desk("dvc", "repro")
    assert desk.rows("reports/orders.csv") == []
    assert "the most these listings offer" in desk.facts["portfolio"]["reason"]
    assert desk.run() == set()


def test_dvc_alone_gives_the_same_orders_from_the_same_inputs(desk):
    orders = desk.read("reports/orders.csv")
    for derived in ("models", "registry", "reports", ".dvc/cache", "data/book"):
        shutil.rmtree(desk.root / derived)
    desk("dvc", "repro")
    assert desk.read("reports/orders.csv") == orders
    assert desk("dvc", "metrics", "show", "--json")[""]["data"]["metrics/model.json"]["data"]["auc"] > 0.55


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_clone_pulls_the_champion_and_an_experiment_leaves_it_alone(desk, desk_at, tmp_path):
    desk("dvc", "remote", "add", "--default", "store", tmp_path / "store")
    desk("dvc", "push")
    desk("git", "add", "--all")
    desk("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Run")
    assert not [name for name in desk("git", "ls-files").splitlines() if name.endswith(".csv")]
    desk("git", "clone", ".", tmp_path / "clone")
    clone = desk_at(tmp_path / "clone")
    clone("dvc", "pull")
    clone.lendfolio("score", LISTINGS, "--bids", "data/raw/bids/bids.csv", "-o", "scores.csv")
    assert clone.read("scores.csv") == desk.read("reports/scores.csv")

    published = [desk.read(name) for name in ("reports/orders.csv", "registry/decisions.jsonl")]
    desk.environment |= {f"GIT_{who}_{it}": "test" for who in ("AUTHOR", "COMMITTER") for it in ("NAME", "EMAIL")}
    desk("dvc", "exp", "run", "-S", "valuation.fusion=fitted", "-S", "portfolio.budget=1000")
    assert json.loads(desk.read("metrics/portfolio.json"))["invested"] == 1000
    assert [desk.read(name) for name in ("reports/orders.csv", "registry/decisions.jsonl")] == published


def test_too_many_bad_rows_stop_the_run_and_the_last_results_stay(desk):
    book, kept = desk.root / "data/raw/loans/loans.csv", ("reports/orders.csv", "data/book/loans.parquet")
    before = [desk.read(name) for name in kept]
    book.write_text(book.read_text().replace("Fully Paid", "Sold", 900))
    assert "900 of 7,500 rows were refused" in desk.lendfolio("run", code=3)
    assert [desk.read(name) for name in kept] == before
    assert len(desk.rows("reports/quarantine.csv")) == 900
    assert "900 of 7,500 rows were refused" in desk.read("reports/validation.html").decode()


def test_the_first_run_stores_its_validations_and_its_snapshot(trained):
    stored = trained.root.glob("gx/uncommitted/validations/*/*/*/*.json")
    results = {result["suite_name"]: result["success"] for result in (json.loads(path.read_bytes()) for path in stored)}
    assert results == {"loans": True, "listings": True, "bids": True}
    (entry,) = json.loads(trained.read("reports/drift/history.json"))
    assert entry["verdict"] == trained.facts["monitor"]["drift"]["verdict"]
    assert trained.read(f"reports/drift/{entry['snapshot']}") == trained.read("data/drift/snapshot.json")
    assert trained.read("reports/drift.html") == trained.read("data/drift/drift.html")


def test_score_and_invest_honour_the_suite_and_load_the_library_only_for_the_users_expectations(desk):
    desk.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    assert "great_expectations" not in desk.lendfolio("score", LISTINGS, "-o", "scores.csv")

    workspace, first = open_workspace(desk.root), desk.rows("reports/orders.csv")[0]["loan_id"]
    barred = {"type": "expect_column_values_to_not_be_in_set", "kwargs": {"column": "loan_id", "value_set": [first]}}
    suite = {"name": "listings", "expectations": [barred | {"description": "Barred"}]}
    (workspace.gx / "expectations/listings.json").write_text(json.dumps(suite))
    score(workspace, [desk.root / LISTINGS], desk.root / "scores.csv", [], {})
    refused = [(row["loan_id"], row["flags"]) for row in desk.rows("scores.csv") if not row["pd"]]
    assert refused == [(first, "not scored: it fails your expectation: Barred")]
    chosen = invest(workspace, desk.root / LISTINGS, None, [desk.root / "data/raw/bids/bids.csv"], {}, {}).portfolio
    assert first not in chosen.orders["loan_id"]
    assert "“Barred” fails in 1 row" in " ".join(chosen.summary["cautions"])


def test_a_date_without_quotes_rewinds_the_book(desk):
    params = desk.root / "params.yaml"
    params.write_text(params.read_text().replace("as_of: null", "as_of: 2023-07-01"))
    desk.run()
    assert desk.facts["model"]["snapshot_date"] == "2023-07-01"
    assert desk.run() == set()


def test_help_imports_nothing_heavy(trained):
    script = "import sys, lendfolio.cli.main; print(*{name.partition('.')[0] for name in sys.modules})"
    assert not set(trained(sys.executable, "-c", script).split()) & {"numpy", "polars", "pydantic", "dvc", "prefect"}
