import json
from contextlib import ExitStack

import pytest
from distributed import Client

LISTINGS = "data/raw/listings/listings.csv"


@pytest.fixture
def workers(desk, tmp_path):
    """Two worker processes under a scheduler, all on loopback. The desk is not told of them yet."""
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    desk.environment["PREFECT_HOME"] = str(tmp_path / "prefect")
    with ExitStack() as stack:
        scheduler = stack.enter_context(desk.started("dask", "scheduler", *local, "--port", 0))
        address = desk.address_of(scheduler, "Scheduler at")
        worker = ("dask", "worker", address, *local, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path)
        processes = [stack.enter_context(desk.started(*worker)) for _ in range(2)]
        for _ in processes:
            desk.hear(scheduler, "Register worker")
        yield address, processes


def test_dask_gives_the_same_results_though_a_worker_dies(desk, workers):
    address, processes = workers
    header, *rows = desk.read(LISTINGS).splitlines(keepends=True)
    parts = [f"part-{index}.csv" for index in range(4)]
    for index, name in enumerate(parts):
        (desk.root / name).write_bytes(b"".join([header, *rows[50 * index : 50 * index + 50]]))
    backtest = ("backtest", "--from", "2022-11", "--retrain-every", 2, "--json")
    desk.lendfolio("score", *parts, "-o", "alone.csv")
    alone, experts = desk.lendfolio(*backtest), desk.read("models/experts/manifest.json")

    desk.set(operations={"dask_scheduler": address})
    desk.lendfolio("score", *parts, "-o", "spread.csv")
    assert desk.read("spread.csv") == desk.read("alone.csv")
    desk("dvc", "repro", "--force", "--single-item", "train")
    assert desk.read("models/experts/manifest.json") == experts

    (desk.root / "reports/studies/backtest.json").unlink()
    with desk.started("lendfolio", *backtest) as run:
        desk.wait_for(lambda: _is_busy(address))
        processes[0].kill()
        assert run.wait(240) == 0, run.stderr.read()
    assert json.loads(desk.read("reports/studies/backtest.json"))["tables"] == alone["tables"]


def _is_busy(address):
    with Client(address, set_as_default=False) as client:
        return all(client.processing().values())
