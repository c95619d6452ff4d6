"""One `lendfolio serve` runs for all of these tests. To the other workspaces here, its server is an outside one."""

import json
import logging
import os
import shutil
import signal
import socket
import threading
from contextlib import chdir, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from flows.server import note_served, prefect_api, standing_api
from lendfolio.errors import ServerError, SettingsError
from lendfolio.workspace.cool_down import is_cooling_down
from lendfolio.workspace.create import create
from lendfolio.workspace.opening import open_workspace
from lendfolio.workspace.params import set_params
from tests.pipeline.prefect_ui import Operator, inbox
from tests.pipeline.processes import is_alive

ON_REQUEST = {"orders_schedule": None, "monitor_schedule": None}  # or a test at seven o'clock would meet a run
PUBLISHED = ("reports/orders.csv", "reports/scores.csv", "registry/decisions.jsonl")


@pytest.fixture(scope="module")
def served(trained, desk_at, tmp_path_factory):
    desk = desk_at(shutil.copytree(trained.root, tmp_path_factory.mktemp("served") / "work"))
    (desk.root / "flows").mkdir()
    for name in ("tasks.py", "flows/__init__.py"):
        (desk.root / name).write_text("raise SystemExit('the user’s own')", encoding="utf-8")
    ages = {"max_listings_age_days": 100_000, "max_book_age_days": 100_000}
    desk.set(operations={"alert_blocks": ["webhook/team"], **ages, **ON_REQUEST}, portfolio={"target_return": 0.01})
    with (
        inbox() as (hook, letters),
        desk.started("lendfolio", "serve", "--port", 0) as process,
        Operator(desk.address_of(process, "Serving")) as ui,
    ):
        said = []
        threading.Thread(target=lambda: [said.append(line) for line in process.stderr], daemon=True).start()
        ui.add_block("webhook", "team", url=f"http://{hook}/team")
        desk.wait_for(lambda: len(ui.deployments("work")) == 3 and ui.automations("work"))
        yield Served(desk, process, ui, letters, said)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        assert "Traceback" not in "".join(said)


class Served:
    def __init__(self, desk, process, ui, letters, said):
        self.desk, self.process, self.ui, self.letters, self.said = desk, process, ui, letters, said

    def ending(self, run):
        return self.desk.wait_for(lambda: self.ui.ending(run))

    def alerts(self, run, count=1):
        """By subject. An alert links to its run."""

        def about_it():
            found = [letter for letter in self.letters if run in letter["body"]]
            return found if len(found) >= count else None

        found = self.desk.wait_for(about_it)
        assert len(found) == count
        return {letter["subject"].removeprefix("Lendfolio, work: "): letter["body"] for letter in found}

    def await_stage(self, stage, since):
        self.desk.wait_for(lambda: [stage, "running"] in map(str.split, self.said[since:]))

    def run_process(self):
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if "prefect.engine" in child.cmdline():
                    return child
        return None

    def stage_processes(self):
        """They are forked from a child of the run's process."""
        with suppress(psutil.Error):
            helpers = process.children() if (process := self.run_process()) else []
            return [stage for helper in helpers for stage in helper.children() if is_alive(stage)]
        return []

    def await_idle(self):
        """A run's state is final a moment before its process ends."""
        self.desk.wait_for(lambda: not self.run_process())

    @contextmanager
    def stuck_in_stamp(self, flow):
        """A new run and the process of its first stage, which waits to read a file that is now a pipe."""
        memo = self.desk.root / ".lendfolio/imports.json"
        memo.unlink(missing_ok=True)
        os.mkfifo(memo)
        try:
            yield self.ui.start(flow, "work"), self.desk.wait_for(self.stage_processes)[0]
        finally:
            memo.unlink()

    def triggered(self, flow, number):
        return self.desk.wait_for(lambda: self.ui.runs(flow, "work")[number:])[0]["id"]

    def start_on_schedule(self, flow, **parameters):
        """One whose only time is in the past, so that its run is due at once."""
        path, earlier = f"/deployments/{self.ui.deployment(flow, 'work')['id']}", self.ui.runs(flow, "work")
        due = datetime.now(UTC) - timedelta(hours=1)
        once = {"schedule": {"rrule": f"DTSTART:{due:%Y%m%dT%H%M%S}\nRRULE:FREQ=DAILY;COUNT=1"}, "active": True}
        self.ui.post(f"{path}/schedules", json=[once | {"parameters": parameters}]).raise_for_status()
        self.ui.ask(f"{path}/schedule", start_time=(due - timedelta(hours=1)).isoformat())
        (run,) = {it["id"] for it in self.ui.runs(flow, "work")} - {it["id"] for it in earlier}
        return run


@contextmanager
def changed(path, edit):
    before = path.read_bytes()
    path.write_bytes(edit(before))
    try:
        yield
    finally:
        path.write_bytes(before)


def test_a_degraded_champion_orders_nothing_until_a_retrain_that_was_cancelled_is_tried_again(served, page):
    desk, ui = served.desk, served.ui
    published, since = [desk.read(name) for name in PUBLISHED], len(served.said)
    desk.add_tape()
    desk.skip_search()
    monitoring = ui.start("monitor", "work")
    assert served.ending(monitoring)["name"] == "Degraded"
    assert "orders are withheld" in served.alerts(monitoring)["The champion has degraded"]
    assert [it["name"] for it in ui.automations("work")] == ["Retrain work when its champion degrades"]

    retraining = served.triggered("retrain", 0)
    served.await_stage("features", since)
    desk.wait_for(served.stage_processes)
    ui.cancel(retraining)
    with open_workspace(desk.root).in_turn():
        assert not served.stage_processes()
    assert served.ending(retraining)["name"] == "Cancelled"
    assert [desk.read(name) for name in PUBLISHED] == published
    desk.wait_for(lambda: "RUNNING" not in {task["state_type"] for task in ui.tasks(retraining)})
    assert "FAILED" not in {task["state_type"] for task in ui.tasks(retraining)}
    (event,) = ui.ask("/events/filter", filter={"event": {"name": ["lendfolio.model.degraded"]}})["events"]
    assert (event["payload"]["champion"], event["payload"]["performance"]["verdict"]) == (1, "degraded")

    withheld = served.start_on_schedule("orders", budget=1000)
    assert served.ending(withheld)["name"] == "Withheld"
    assert "the champion has degraded" in served.alerts(withheld)["No orders"]
    assert (desk.rows("reports/orders.csv"), desk.facts["portfolio"]["settings"]["budget"]) == ([], 1000)

    served.await_idle()
    with served.stuck_in_stamp("monitor") as (monitoring, stage):
        stage.suspend()
    stage.kill()
    assert served.ending(monitoring)["name"] == "Degraded"
    retraining = served.triggered("retrain", 1)
    assert served.ending(retraining)["name"] == "Completed"
    assert "Version 2 is promoted" in served.alerts(retraining)
    assert (desk.spent, desk.facts["champion"]["version"]) == (5000, 2)
    assert json.loads(desk.read("data/stamps/portfolio"))["request"]["ages"], "a triggered run is unattended too"
    assert is_cooling_down(open_workspace(desk.root))
    assert "stamp      will be tried again after this: The stage stamp was killed" in "".join(served.said)
    desk.wait_for(lambda: "The alert was delivered through webhook/team." in ui.log(retraining))

    page.goto(f"{ui.origin}/v2/runs")
    for state in ("Withheld", "Degraded"):
        page.get_by_text(state).first.wait_for()
    page.goto(f"{ui.origin}/v2/artifacts/artifact/{ui.artifact(retraining, 'lendfolio-orders')['id']}")
    page.get_by_text("Put $5,000 into").first.wait_for()
    assert all(url.startswith((ui.origin, "data:", "blob:")) for url in page.requests)


def test_a_killed_run_alerts(served):
    served.await_idle()
    with served.stuck_in_stamp("orders") as (run, stage):
        served.desk.wait_for(lambda: "RUNNING" in {task["state_type"] for task in served.ui.tasks(run)})
        served.run_process().kill()
        assert served.ending(run)["name"] == "Crashed"
        served.desk.wait_for(lambda: not is_alive(stage))
    assert "A run crashed" in served.alerts(run)
    assert "RUNNING" not in {task["state_type"] for task in served.ui.tasks(run)}


def test_settings_that_cannot_be_read_alert_those_whom_they_named(served):
    with changed(served.desk.root / "params.yaml", lambda text: text.replace(b"alert_blocks", b"alert_block")):
        run = served.ui.start("orders", "work")
        assert served.ending(run)["name"] == "Failed"
        assert "Did you mean alert_blocks?" in served.alerts(run)["A run failed"]
    served.await_idle()
    assert "Traceback" not in served.ui.log(run)


def test_an_input_error_fails_at_once_and_without_a_traceback(served):
    orders, book = served.desk.read("reports/orders.csv"), served.desk.root / "data/raw/loans"
    aside = book.rename(served.desk.root / "aside")
    run = served.ui.start("orders", "work")
    ending = served.ending(run)
    aside.replace(book)
    assert (ending["name"], ending["message"][:27]) == ("Failed", "data/raw/loans has no files")
    assert ending["message"] in served.alerts(run)["A run failed"]
    served.await_idle()
    assert not any(word in served.ui.log(run) for word in ("Traceback", "Retry"))
    assert served.desk.read("reports/orders.csv") == orders


def test_the_server_is_for_this_machine_alone(served):
    served.await_idle()
    assert served.ui.get("/health", headers={"Host": "elsewhere.example"}).status_code == 400
    family = psutil.Process(served.process.pid).children(recursive=True)
    listening = [c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}


@pytest.fixture
def guest(served, tmp_path, monkeypatch):
    """A new workspace that uses the same server, in this process."""
    monkeypatch.setenv("PREFECT_API_URL", f"{served.ui.origin}/api")
    root = create(tmp_path / tmp_path.name.replace("_", "-")).root
    with prefect_api(open_workspace(root)):
        yield root


def deploy(root):
    """As `serve` does when it starts."""
    from flows.deployments import deployments

    workspace = open_workspace(root)
    for deployment in (wanted := deployments(workspace, owns_server=False)):
        deployment.apply()
    return wanted[0].name


def test_every_kind_of_block_delivers_or_says_that_it_has_not(served, guest, caplog):
    from prefect import flow, get_client

    from flows.alerts import alert

    ui = served.ui
    with inbox() as (hook, letters), socket.socket() as deaf, chdir(guest), get_client(sync_client=True) as client:
        deaf.bind(("127.0.0.1", 0))
        delivered = [
            ui.add_block("webhook", "busy", url=f"http://{hook}/busy/503/200"),
            ui.add_block("custom-webhook", "bare", name="bare", url=f"http://{hook}/bare"),
            ui.add_block("custom-webhook", "own", name="own", url=f"http://{hook}/own", json_data={"a": "{{subject}}"}),
            ui.add_block("slack-webhook", "chat", url=f"json://{hook}/chat"),  # Apprise's form for any address
        ]
        failed = {
            ui.add_block("webhook", "gone", url=f"http://{hook}/secret/404"): "it answered 404 Not Found",
            ui.add_block("webhook", "deaf", url=f"http://127.0.0.1:{deaf.getsockname()[1]}"): "it does not answer",
            ui.add_block("slack-webhook", "refusing", url=f"json://{hook}/secret/403"): "403",
            ui.add_block("secret", "mute", value="secret"): "sends no messages",
            "webhook/misspelt": "no such block",
        }
        set_params(guest / "params.yaml", operations={"name": "desk", "alert_blocks": [*failed, *delivered]})
        with caplog.at_level(logging.INFO, "flows"):
            alert(client.create_flow_run(flow(lambda: None, name="any")), "No orders", "Mend <!channel>.csv")

    said = [record.getMessage() for record in caplog.records if record.name == "flows.alerts"]
    assert said[len(failed) :] == [f"The alert was delivered through {name}." for name in delivered]
    for line, (name, cause) in zip(said, failed.items(), strict=False):
        assert line.startswith(f"The alert could not be sent through {name}: ")
        assert cause in line
        assert "/secret" not in line
    last = {letter.pop("path"): letter for letter in letters}
    assert last["/own"] == {"a": "Lendfolio, desk: No orders"}
    assert last["/bare"] == last["/busy/503/200"]
    for text in (last["/bare"]["text"], last["/bare"]["body"], last["/chat"]["message"]):
        assert "<!channel>" not in text
        assert "Mend <!channel>.csv" in text.replace("\N{ZERO WIDTH SPACE}", "")


def test_a_namesake_that_a_profile_sends_to_the_same_server_is_independent(served, desk_at, tmp_path):
    ui, other = served.ui, desk_at(create(tmp_path / "work").root)
    other.set(operations={"orders_schedule": "@yearly", "monitor_schedule": None})
    (tmp_path / "profiles.toml").write_text(f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{ui.origin}/api"')
    other.environment["PREFECT_HOME"] = str(tmp_path)
    first = ui.deployment("orders", "work")
    with other.started("lendfolio", "serve", "--port", 0) as serving:
        assert "-01-01 at 00:00 UTC" in other.hear(serving, "@yearly")
        _, name, *_, origin, _, _, _ = other.hear(serving, "Serving").replace(". ", " ").split()
        assert (name[:5], origin) == ("work-", ui.origin)
        other.wait_for(lambda: len(ui.deployments(name)) == 3 and ui.deployment("retrain", name)["last_polled"])
        serving.send_signal(signal.SIGTERM)
        assert serving.wait(60) == 0
    assert all(ui.deployment("orders", "work")[key] == first[key] for key in ("id", "schedules", "paused", "tags"))
    (theirs,), (ours,) = ui.automations(name), ui.automations("work")
    assert theirs["trigger"]["match"] != ours["trigger"]["match"]


def switched_on(ui, name):
    orders, monitor, (automation,) = ui.deployment("orders", name), ui.deployment("monitor", name), ui.automations(name)
    return [not orders["paused"], not monitor["paused"] and monitor["schedules"][0]["active"], automation["enabled"]]


def test_what_is_switched_off_stays_off_even_in_a_workspace_that_is_moved(served, guest):
    ui, name = served.ui, deploy(guest)
    assert switched_on(ui, name) == [True, True, True]
    monitor = ui.deployment("monitor", name)
    ui.ask(f"/deployments/{ui.deployment('orders', name)['id']}/pause_deployment")
    ui.patch(f"/deployments/{monitor['id']}/schedules/{monitor['schedules'][0]['id']}", json={"active": False})
    ui.patch(f"/automations/{ui.automations(name)[0]['id']}", json={"enabled": False})
    set_params(guest / "params.yaml", operations={"monitor_schedule": "30 5 * * mon-fri"})
    assert deploy(guest) == name
    assert switched_on(ui, name) == [False, False, False]
    assert ui.deployment("monitor", name)["schedules"][0]["schedule"]["cron"] == "30 5 * * mon-fri"

    copy = deploy(shutil.copytree(guest, guest.parent / "copy" / guest.name))
    assert switched_on(ui, copy) == [True, True, True]
    assert switched_on(ui, deploy(guest.rename(guest.with_name("moved")))) == [False, False, False]
    assert {it["name"] for it in ui.deployments(name)} == {copy}


def test_what_release_0_1_0_deployed_carries_on(served, guest):
    from prefect import get_client
    from prefect.events import DeploymentEventTrigger
    from prefect.types.entrypoint import EntrypointType

    from flows import pipeline

    ui, name, resource = served.ui, guest.name, {"prefect.resource.id": f"lendfolio.workspace.{guest.name}"}
    trigger = DeploymentEventTrigger(expect={"lendfolio.model.degraded"}, match=resource)
    details = {pipeline.orders: {"cron": "0 7 * * *"}, pipeline.monitor: {"cron": "0 6 * * *"}}
    ids = [
        flow.to_deployment(name, entrypoint_type=EntrypointType.MODULE_PATH, **more).apply()
        for flow, more in (details | {pipeline.retrain: {"triggers": [trigger]}}).items()
    ]
    assert deploy(create(guest.parent / "newcomer" / name).root) != name
    with get_client(sync_client=True) as client:
        for deployment in ids:
            client.pause_deployment(deployment)  # as it did on its way out
    assert deploy(guest) == name
    assert [ui.deployment(flow, name)["id"] for flow in ("orders", "monitor", "retrain")] == list(map(str, ids))
    assert switched_on(ui, name) == [True, True, True]
    assert len(ui.deployment("orders", name)["schedules"]) == 1


def test_of_the_runs_that_were_missed_only_the_last_is_made_up(served, guest):
    ui, yearly = served.ui, {"orders_schedule": "@yearly", "monitor_schedule": None}
    set_params(guest / "params.yaml", operations=yearly)
    name, now = deploy(guest), datetime.now(UTC)
    window = {"start_time": (now - timedelta(days=3 * 365)).isoformat(), "end_time": now.isoformat(), "min_runs": 3}
    ui.ask(f"/deployments/{ui.deployment('orders', name)['id']}/schedule", **window)
    deploy(guest)
    *missed, last = [run for run in ui.runs("orders", name) if run["expected_start_time"] < now.isoformat()]
    assert ({run["state_name"] for run in missed}, last["state_type"]) == ({"Missed"}, "SCHEDULED")


@pytest.mark.parametrize(
    ("schedule", "message"),
    [("0 0 7 * * *", "several runs a minute"), ("61 7 * * *", "no time"), ("0 7 30 2 *", "no time"), ("@x", "no time")],
)
def test_a_schedule_is_checked_as_prefect_will_run_it(guest, schedule, message):
    set_params(guest / "params.yaml", operations={"orders_schedule": schedule})
    with pytest.raises(SettingsError, match=message):
        deploy(guest)


def test_a_silent_address_in_a_profile_is_an_error_unless_it_was_the_workspaces_own(tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    workspace = create(tmp_path / "work")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/api"
        (tmp_path / "profiles.toml").write_text(f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{url}"')
        with pytest.raises(ServerError, match="Your Prefect profile names it"), prefect_api(workspace):
            pass
        note_served(workspace, standing_api(workspace))
        assert standing_api(workspace).url == url
        (workspace.private / "prefect/ui").mkdir(parents=True)  # which only its own server makes
        assert standing_api(workspace) is None
