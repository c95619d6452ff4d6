"""What an operator does in Prefect's UI, through the API behind it, and a webhook to be told through."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx


class Patient(httpx.HTTPTransport):
    """Prefect answers any request with 503 while another writes to SQLite, and its own client tries again too."""

    def handle_request(self, request):
        deadline = time.monotonic() + 60
        while (response := super().handle_request(request)).status_code == 503 and time.monotonic() < deadline:
            response.close()
            time.sleep(0.2)
        return response


class Operator(httpx.Client):
    def __init__(self, origin):
        super().__init__(base_url=f"{origin}/api", transport=Patient(), timeout=60, trust_env=False)
        self.origin = origin

    def ask(self, path, **body):
        answer = self.post(path, json=body).raise_for_status()
        return answer.json() if answer.content else None

    def add_block(self, kind, name, /, **fields):
        kind_id = self.get(f"/block_types/slug/{kind}").json()["id"]
        schema = self.ask("/block_schemas/filter", block_schemas={"block_type_id": {"any_": [kind_id]}})[0]
        self.ask("/block_documents/", name=name, block_type_id=kind_id, block_schema_id=schema["id"], data=fields)
        return f"{kind}/{name}"

    def deployment(self, flow, name):
        return self.get(f"/deployments/name/lendfolio-{flow}/{name}").raise_for_status().json()

    def deployments(self, prefix):
        return [it for it in self.ask("/deployments/filter") if it["name"].startswith(prefix)]

    def automations(self, name):
        retrain = self.deployment("retrain", name)["id"]
        return self.get(f"/automations/related-to/prefect.deployment.{retrain}").json()

    def start(self, flow, name, **parameters):
        path = f"/deployments/{self.deployment(flow, name)['id']}/create_flow_run"
        return self.ask(path, parameters=parameters)["id"]

    def runs(self, flow, name):
        chosen = {"id": {"any_": [self.deployment(flow, name)["id"]]}}
        return self.ask("/flow_runs/filter", deployments=chosen, sort="EXPECTED_START_TIME_ASC")

    def cancel(self, run):
        self.ask(f"/flow_runs/{run}/set_state", state={"type": "CANCELLING"})

    def ending(self, run):
        """Its state, once that is final."""
        state = self.get(f"/flow_runs/{run}").json()["state"]
        return state if state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") else None

    def tasks(self, run):
        return self.ask("/task_runs/filter", flow_runs={"id": {"any_": [run]}})

    def log(self, run):
        return "\n".join(it["message"] for it in self.ask("/logs/filter", logs={"flow_run_id": {"any_": [run]}}))

    def artifact(self, run, key):
        (found,) = self.ask("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}, "key": {"any_": [key]}})
        return found


@contextmanager
def inbox():
    """Its address and its letters. A path such as /503/200 gives the statuses to answer with, the last for good."""
    letters = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            statuses = [int(part) for part in self.path.split("/") if part.isdecimal()] or [200]
            tries = sum(letter["path"] == self.path for letter in letters)
            letters.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))) | {"path": self.path})
            self.send_response(statuses[min(tries, len(statuses) - 1)])
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", letters
        server.shutdown()
