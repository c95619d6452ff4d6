import json
import signal
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psutil


class Patient(httpx.HTTPTransport):
    """Prefect answers any request with 503 while another writes to SQLite, and its own client tries again too."""

    def handle_request(self, request):
        deadline = time.monotonic() + 60
        while (response := super().handle_request(request)).status_code == 503 and time.monotonic() < deadline:
            response.close()
            time.sleep(0.2)
        return response


@contextmanager
def inbox():
    """A webhook on loopback, and the messages that it has been sent."""
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", messages
        server.shutdown()


def test_degraded_data_leads_to_a_new_champion_and_new_orders(desk, page):
    (desk.root / "tasks.py").write_text("raise SystemExit('the user’s own')", encoding="utf-8")
    (desk.root / "flows").mkdir()
    (desk.root / "flows/__init__.py").write_text("raise SystemExit('the user’s own')", encoding="utf-8")
    ages = {"max_listings_age_days": 3, "max_book_age_days": 100_000}
    desk.set(operations={"name": "desk", "alert_blocks": ["custom-webhook/team"], **ages})
    desk.set(portfolio={"target_return": 0.01})
    params = desk.read("params.yaml")

    with (
        inbox() as (hook, alerts),
        desk.started("lendfolio", "serve", "--port", 0) as serving,
        httpx.Client(transport=Patient(), timeout=60, trust_env=False) as api,
    ):
        origin = desk.address_of(serving, "Serving")
        api.base_url = f"{origin}/api"
        threading.Thread(target=serving.stderr.read, daemon=True).start()
        desk.wait_for(lambda: len(api.post("/deployments/filter").json()) == 3)
        desk.wait_for(lambda: api.post("/automations/filter").json())
        kind = api.get("/block_types/slug/custom-webhook").json()["id"]
        schema = api.post("/block_schemas/filter", json={"block_schemas": {"block_type_id": {"any_": [kind]}}}).json()
        data = {"name": "team", "url": hook, "json_data": {"subject": "{{subject}}"}}
        block = {"name": "team", "block_type_id": kind, "block_schema_id": schema[0]["id"], "data": data}
        api.post("/block_documents/", json=block).raise_for_status()

        def start(flow, **parameters):
            deployment = api.get(f"/deployments/name/lendfolio-{flow}/desk").json()["id"]
            path, request = f"/deployments/{deployment}/create_flow_run", {"parameters": parameters}
            run = api.post(path, json=request).json()["id"]
            desk.wait_for(lambda: api.get(f"/flow_runs/{run}").json().get("end_time"))
            assert api.get(f"/flow_runs/{run}").json()["state_type"] == "COMPLETED"
            return run

        def heard(subject):
            return any(subject in alert["subject"] for alert in alerts)

        desk.add_tape()
        start("monitor")
        assert heard("The champion has degraded")
        desk.wait_for(lambda: heard("Version 2 is promoted"))
        # The simulated listings are from the past, and nobody is watching a triggered run.
        assert heard("No orders")
        assert "Orders are withheld" in desk.facts["portfolio"]["reason"]
        assert desk.rows("reports/orders.csv") == []

        run = start("orders", budget=1000)
        assert (desk.spent, desk.facts["champion"]["version"], desk.read("params.yaml")) == (1000, 2, params)

        page.goto(f"{origin}/v2/runs/flow-run/{run}")
        page.get_by_text("Beginning flow run").first.wait_for()
        artifacts = api.post("/artifacts/filter", json={"artifacts": {"flow_run_id": {"any_": [run]}}}).json()
        orders = next(artifact["id"] for artifact in artifacts if artifact["key"] == "lendfolio-orders")
        page.goto(f"{origin}/v2/artifacts/artifact/{orders}")
        page.get_by_text("Put $1,000 into").first.wait_for()
        assert all(url.startswith((origin, "data:", "blob:")) for url in page.requests)

        assert api.get("/health", headers={"Host": "elsewhere.example"}).status_code == 400
        family = psutil.Process(serving.pid).children(recursive=True)
        listening = [c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}
        serving.send_signal(signal.SIGTERM)
        assert serving.wait(60) == 0
