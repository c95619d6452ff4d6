import json
import shutil
import signal
from dataclasses import replace

import httpx
import mlflow
import polars as pl

from lendfolio import Bundle
from lendfolio.reading import read_loans
from lendfolio.registry import Registry
from tests.in_process import lendfolio


def champion_of(desk):
    return lendfolio(desk, "models", "show", "--json")["version"]


def test_a_tie_promotes_new_settings_and_a_rollback_sticks(desk):
    orders = desk.read("reports/orders.csv")
    desk.set(valuation={"fusion": "fitted"}, registry={"approval": True})
    assert "train" not in desk.run()
    assert (champion_of(desk), desk.read("reports/orders.csv")) == (1, orders)
    assert "ties with the champion" in desk.facts["champion"]["decisions"][-1]["why"]

    lendfolio(desk, "models", "promote")
    assert champion_of(desk) == 2
    lendfolio(desk, "models", "rollback", "--why", "It flattens the returns.")
    Registry(desk.root / "registry").client.delete_model_version("lendfolio", "2")  # and it stays withdrawn
    desk.set(registry={"approval": False})
    desk.run()
    assert "The champion stays" in desk.lendfolio("retrain")
    assert (champion_of(desk), desk.read("reports/orders.csv")) == (1, orders)

    log = lendfolio(desk, "models", "log", "--json")
    assert [entry["action"] for entry in log[:4]] == ["promoted", "awaiting approval", "promoted", "rolled back"]
    assert log[3]["why"] == "It flattens the returns."
    assert "no earlier champion" in lendfolio(desk, "models", "rollback", code=5)


def test_monitor_retrains_a_degraded_champion_once(desk):
    desk.add_tape()
    (desk.root / ".lendfolio/last-retrain").touch()
    cooling = desk.lendfolio("monitor", "--json")
    assert (cooling["performance"]["verdict"], cooling["retrain"]) == ("degraded", False)
    page = desk.read("reports/index.html").decode()
    assert "The model has degraded" in page
    assert "Loan book of 2024-12-01" in page
    assert "The orders are those of the last run, on the book of 2024-04-01" in page
    desk.set(operations={"cool_down_days": 0})
    assert desk.lendfolio("monitor", "--json")["decision"]["action"] == "promoted"
    assert desk.facts["champion"]["version"] == 2
    assert desk.facts["data"]["book"]["new"] == 1500
    assert "version 1, on months that it never saw: degraded" in desk.read("reports/index.html").decode()
    assert "rechecked" not in desk.facts
    assert desk.read("reports/drift/history.json").count(b'"snapshot"') == 2


def test_a_first_version_that_was_deleted_before_it_was_champion_can_still_be_promoted(desk):
    shutil.rmtree(desk.root / "models/champion")
    Registry(desk.root / "registry").client.delete_model_version("lendfolio", "1")
    assert "no champion" in lendfolio(desk, "models", "show", code=5)
    assert "Version 2 is the champion" in lendfolio(desk, "models", "promote")


def test_the_scoring_server_follows_the_champion_and_explains_a_bad_request(desk, fitted, tmp_path):
    registry, file = Registry(desk.root / "registry"), desk.root / "data/raw/listings/listings.csv"
    listings = read_loans(file).loans
    records = json.loads(listings.write_json())
    replace(fitted, card=fitted.card | {"data_hash": "other"}).save(tmp_path / "second")
    registry.register(tmp_path / "second")
    lendfolio(desk, "score", file, "-o", "scores.csv")
    first, second = pl.read_csv(desk.read("scores.csv")), Bundle.load(tmp_path / "second").score(listings)

    with desk.started("lendfolio", "models", "serve", "--port", 0) as server:
        address = desk.address_of(server, "invocations")

        def ask(**request):
            return httpx.post(f"{address}/invocations", timeout=120, trust_env=False, **request)

        def scored(**request):
            reply = ask(**request or {"json": {"dataframe_records": records}})
            return reply.headers["Lendfolio-Model-Version"], [row["irr"] for row in reply.json()["predictions"]]

        def refusal(*rows):
            reply = ask(json={"dataframe_records": rows})
            assert reply.status_code == 400
            return reply.json()["message"]

        as_csv = scored(content=listings.write_csv(), headers={"Content-Type": "text/csv"})
        assert scored() == as_csv == ("1", first["irr"].to_list())
        lendfolio(desk, "models", "promote", 2)
        assert scored() == ("2", second["irr"].to_list())
        lendfolio(desk, "models", "rollback")
        assert scored() == as_csv
        registry.client.delete_model_version("lendfolio", "1")  # the champion comes back, from DVC's copy
        assert scored() == ("3", as_csv[1])

        good = records[0]
        assert "Row 2 (x): the interest rate is not" in refusal(good, good | {"loan_id": "x", "interest_rate": 12})
        assert "the amount is missing" in refusal(good | {"amount": None})
        assert "annual_income" in refusal(good | {"annual_income": "lots"})
        assert "missing inputs ['credit_score']" in refusal({k: v for k, v in good.items() if k != "credit_score"})
        assert "no Content-Type" in ask(content="{}").json()["message"]
        assert "--port" in lendfolio(desk, "models", "serve", "--port", address.rpartition(":")[2], code=2)

        lendfolio(desk, "models", "promote", 2)
        (registry.path(registry.version(2)) / "state.json").write_text("{}")
        damaged = ask(json={"dataframe_records": records})
        assert (damaged.status_code, "damaged" in damaged.text) == (503, True)
        server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read()
        assert server.wait() == 0


def test_an_mlflow_server_shares_the_champion_with_a_workspace_that_has_no_model(desk, desk_at, tmp_path, monkeypatch):
    team, file = desk_at(tmp_path), "data/raw/listings/listings.csv"
    team.environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    command = ("mlflow", "server", "--host", "127.0.0.1", "--port", 0, "--workers", 1)
    with team.started(*command, "--backend-store-uri", "sqlite:///team.db") as server:
        desk.set(registry={"tracking_uri": (address := team.address_of(server, "running on"))})
        (version,) = lendfolio(desk, "models", "list", "--json")  # and MLflow prints nothing into the JSON
        assert version["aliases"] == ["champion"]
        for folder in ("models", "registry"):
            shutil.rmtree(desk.root / folder)
        assert lendfolio(desk, "score", file, "-o", "scores.csv").startswith("Scored 200")

        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        model = mlflow.pyfunc.load_model("models:/lendfolio@champion")
        scores = model.predict(read_loans(desk.root / file).loans.to_pandas())
        assert list(scores["pd"]) == [float(row["pd"]) for row in desk.rows("scores.csv")]
        assert mlflow.artifacts.load_dict(f"runs:/{version['run']}/card.json")["loans"] == 7500
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    assert "MLflow does not answer" in lendfolio(desk, "score", file, "-o", "scores.csv", code=1)
