import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir

import pytest
from click.testing import CliRunner
from distributed import Client

from flows.server import prefect_api
from lendfolio.cli.main import cli
from lendfolio.workspace.opening import open_workspace

LISTINGS = "data/raw/listings/listings.csv"


@pytest.fixture
def workers(desk, tmp_path):
    """Two worker processes under a scheduler, all on loopback. The desk is not told of them yet."""
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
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
    parts = [f"part-{index}.csv" for index in range(2)]
    for index, name in enumerate(parts):
        (desk.root / name).write_bytes(b"".join([header, *rows[index::2]]))

    def lendfolio(*arguments):
        """In this process, so that the commands share their imports and one Prefect server."""
        done = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    def results():
        desk.set(model={"clusters": 2, "experts": 2, "penalty": None, "folds": 2})  # which leaves a short search
        lendfolio("stage", "train")
        desk.skip_search()
        lendfolio("score", *parts, "-o", "scores.csv")
        backtest = lendfolio("backtest", "--from", "2023-01", "--retrain-every", "2", "--json")
        return desk.read("models/experts/manifest.json"), desk.read("scores.csv"), json.loads(backtest)["tables"]

    def kill_a_busy_worker(client):
        desk.wait_for(lambda: len(client.processing()) == sum(map(bool, client.processing().values())))
        processes[0].kill()

    with chdir(desk.root), prefect_api(open_workspace()), Client(address, set_as_default=False) as client:
        alone = results()
        desk.set(operations={"dask_scheduler": address})
        with ThreadPoolExecutor() as beside:
            killing = beside.submit(kill_a_busy_worker, client)
            assert results() == alone
            killing.result()
