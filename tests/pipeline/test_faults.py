import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

import psutil
import pytest

from lendfolio.registry import Registry
from tests.stages import STAGES


def states(desk, table="flow_run"):
    with closing(sqlite3.connect(desk.root / ".lendfolio/prefect/prefect.db")) as database:
        return {state for (state,) in database.execute(f"SELECT state_type FROM {table}")}


def assert_whole(desk):
    registry = Registry(desk.root / "registry")
    assert registry.path(registry.aliased("champion")).is_dir()
    assert desk.spent == 5000
    assert desk.read("reports/index.html").rstrip().endswith(b"</html>")


def family_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def is_alive(process):
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    "stages", [("train", "promote", "publish"), pytest.param(STAGES, marks=pytest.mark.thorough)], ids=["some", "all"]
)
def test_a_kill_in_any_stage_leaves_everything_whole(desk, stages):
    """Every stage has work, and each run is killed in the first of `stages` that has not been killed yet."""
    desk.add_tape()
    desk.set(data={"max_quarantined_share": 0.04}, portfolio={"target_return": 0.01})
    pending = set(stages)
    while pending:
        with desk.started("lendfolio", "run") as run:
            pending.remove(next(w[0] for w in map(str.split, run.stderr) if w[1:] == ["running"] and w[0] in pending))
            family = family_of(run)
            run.kill()
            desk.wait_for(lambda family=family: not any(map(is_alive, family)), 20)
        assert_whole(desk)
    desk.run()
    assert desk.facts["champion"]["version"] == 2
    assert states(desk) == {"COMPLETED", "CRASHED"}
    assert "RUNNING" not in states(desk, "task_run")


def test_a_second_run_is_refused_and_the_first_outlives_its_server(desk):
    with desk.started("lendfolio", "run", "--target-return", "4%") as run:
        desk.hear(run, "stamp", "running")
        assert "Another command is working" in desk.lendfolio("run", code=6)
        next(process for process in family_of(run) if "--multiprocessing-fork" in process.cmdline()).kill()
        assert run.wait(180) == 0
    assert_whole(desk)
    assert states(desk) == {"COMPLETED"}


@pytest.mark.thorough
def test_a_run_that_loses_the_standing_server_says_so_and_the_next_one_closes_it(desk):
    with desk.started("lendfolio", "serve", "--port", 0) as serving:
        desk.hear(serving, "Serving")
        with desk.started("lendfolio", "run", "--target-return", "4%") as run:
            desk.hear(run, "stamp", "running")
            serving.kill()
            assert "does not answer" in desk.hear(run, "Error")
            assert run.wait(60) == 1
    assert_whole(desk)
    desk.run()
    assert "CRASHED" in states(desk)
    assert "RUNNING" not in states(desk)


def test_a_damaged_model_is_refused_and_the_next_run_mends_it_and_dvc(desk):
    (weights,) = desk.root.glob("registry/bundles/*/arrays.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    score = ("score", "data/raw/listings/listings.csv", "-o", "scores.csv")
    assert "does not match its checksum" in desk.lendfolio(*score, code=5)
    for torn in ("dvc.lock", "data/raw.dvc", ".dvc/tmp/rwlock"):
        (desk.root / torn).write_bytes(desk.read(torn)[:9])
    assert "train" not in desk.run()
    assert_whole(desk)


def test_a_cut_input_stops_the_run(desk):
    book = desk.root / "data/raw/loans/loans.csv"
    book.write_bytes(book.read_bytes()[:400_020])
    assert "cut" in desk.lendfolio("run", code=3)
    assert_whole(desk)


@pytest.mark.thorough
@pytest.mark.parametrize("room", [0, 1, 4, 8])
def test_a_full_disk_loses_nothing(desk, desk_at, tmp_path, room):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        desk = desk_at(shutil.copytree(desk.root, disk / "work"))
        desk.add_tape()
        desk.set(portfolio={"target_return": 0.01})
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - room * 2**20))
        assert "disk" in desk.lendfolio("run", code=1)
        assert_whole(desk)
        (disk / "filler").unlink()
        desk.run()
        assert desk.facts["champion"]["version"] == 2
        assert states(desk) <= {"COMPLETED", "CRASHED", "FAILED"}
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
