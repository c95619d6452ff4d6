import shutil
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing

import httpx
import pytest

from flows.own_server import own_server
from lendfolio.errors import ModelError
from lendfolio.registry import Registry
from lendfolio.workspace.models import load_bundle, required_champion
from lendfolio.workspace.opening import open_workspace
from tests.pipeline.prefect_ui import Operator
from tests.pipeline.processes import family_of, is_alive
from tests.stages import STAGES


def states(desk, table="flow_run"):
    with closing(sqlite3.connect(desk.root / ".lendfolio/prefect/prefect.db")) as database:
        return {state for (state,) in database.execute(f"SELECT state_type FROM {table}")}


def assert_whole(desk):
    registry = Registry(desk.root / "registry")
    assert registry.path(registry.aliased("champion")).is_dir()
    assert desk.spent == 5000
    assert desk.read("reports/index.html").rstrip().endswith(b"</html>")


@pytest.mark.thorough
def test_a_kill_in_any_stage_leaves_everything_whole(desk):
    """Every stage has work, and each run is killed in the first stage that has not been killed yet."""
    desk.add_tape()
    desk.skip_search()
    desk.set(data={"max_quarantined_share": 0.04}, portfolio={"target_return": 0.01})
    pending = set(STAGES)

    def kill_a_run():
        with desk.started("lendfolio", "run") as run:
            pending.remove(next(w[0] for w in map(str.split, run.stderr) if w[1:] == ["running"] and w[0] in pending))
            family = family_of(run)
            run.kill()
            desk.wait_for(lambda: not any(map(is_alive, family)), 20)
        assert_whole(desk)

    kill_a_run()  # with a server of its own, which must end with it
    with own_server(desk.root / ".lendfolio/prefect", None) as desk.environment["PREFECT_API_URL"]:
        while pending:
            kill_a_run()
    del desk.environment["PREFECT_API_URL"]
    for torn in ("dvc.lock", "data/raw.dvc", ".dvc/tmp/rwlock"):  # as a kill could leave them
        (desk.root / torn).write_bytes(desk.read(torn)[:9])
    assert "train" not in desk.run()
    assert desk.facts["champion"]["version"] == 2
    assert states(desk) == {"COMPLETED", "CRASHED"}
    assert "RUNNING" not in states(desk, "task_run")


def test_a_run_mends_a_damaged_model_and_outlives_its_server(desk):
    (weights,) = desk.root.glob("registry/bundles/*/arrays.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    workspace = open_workspace(desk.root)
    with pytest.raises(ModelError, match="does not match its checksum"):
        load_bundle(workspace, required_champion(workspace))
    with desk.started("lendfolio", "run", "--target-return", "4%") as run:
        desk.hear(run, "stamp", "running")
        next(process for process in family_of(run) if "--multiprocessing-fork" in process.cmdline()).kill()
        assert run.wait(180) == 0
    assert_whole(desk)
    assert states(desk) == {"COMPLETED"}


def test_a_run_refuses_a_second_and_ctrl_c_ends_its_every_stage(desk):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore it
    started = desk.add_endless_stage()
    with desk.started("lendfolio", "run", "--budget", 1000) as run:
        command = started()
        assert "Another command is working" in desk.lendfolio("run", code=6)
        run.send_signal(signal.SIGINT)
        assert run.wait(120) == 1
        assert "Traceback" not in run.stderr.read()
        assert not is_alive(command)
    assert_whole(desk)


@pytest.mark.thorough
def test_serve_outlives_an_outside_server_and_closes_the_run_that_lost_it(desk, tmp_path):
    desk.set(operations={"orders_schedule": None, "monitor_schedule": None})

    def run_in(state):
        return desk.wait_for(lambda: ui.ask("/flow_runs/filter", flow_runs={"state": {"type": {"any_": [state]}}}))[0]

    with ExitStack() as stack, ExitStack() as outside:
        url = desk.environment["PREFECT_API_URL"] = outside.enter_context(own_server(tmp_path / "team", 0))
        ui = stack.enter_context(Operator(url.removesuffix("/api")))
        serving = stack.enter_context(desk.started("lendfolio", "serve"))
        desk.hear(serving, "Serving")

        with desk.started("lendfolio", "run", "--budget", 1000) as run:
            desk.hear(run, "stamp", "running")
            ui.cancel(run_in("RUNNING")["id"])
            assert "cancelled" in desk.hear(run, "Error")
        assert run_in("CANCELLED")
        assert_whole(desk)

        with desk.started("lendfolio", "run", "--budget", 2000) as run:
            desk.hear(run, "stamp", "running")
            outside.close()
            assert "does not answer" in desk.hear(run, "Error")
            assert run.wait(60) == 1
        assert desk.spent == 2000
        desk.hear(serving, "Nothing is started until it does")
        outside.enter_context(own_server(tmp_path / "team", httpx.URL(url).port))
        desk.hear(serving, "Serving")
        assert run_in("CRASHED")


@pytest.mark.thorough
def test_a_full_disk_loses_nothing(desk, desk_at, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        desk = desk_at(shutil.copytree(desk.root, disk / "work"))
        desk.add_tape()
        desk.skip_search()
        desk.set(portfolio={"target_return": 0.01})
        for megabytes in (0, 1, 4):  # each run gets further, from what the one before left
            (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - megabytes * 2**20))
            assert "disk" in desk.lendfolio("run", code=1)
            assert_whole(desk)
            (disk / "filler").unlink()
        desk.run()
        assert desk.facts["champion"]["version"] == 2
        assert states(desk) <= {"COMPLETED", "CRASHED", "FAILED"}
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
