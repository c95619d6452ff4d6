"""These tests call the real commands, with a real Prefect server, DVC and MLflow."""

import compileall
import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from lendfolio.files import write_csv
from lendfolio.simulator import Marketplace, Shock, as_lending_club, write_marketplace
from lendfolio.workspace.params import set_params

TRAINED_ON = date(2024, 4, 1)
MARKET = Marketplace(
    loans=9000, listings=200, months=48, investors=60, bids_per_loan=4, shock=Shock(date(2024, 5, 1), 2)
)


class Desk:
    """A user's terminal, in a folder."""

    def __init__(self, root, scripts=None):
        self.root = root
        self.environment = dict(os.environ)
        self.environment["PATH"] = f"{scripts or sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"

    def __call__(self, program, *arguments, code=0):
        done = subprocess.run(
            [program, *map(str, arguments)], cwd=self.root, env=self.environment, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr if "--json" not in arguments else json.loads(done.stdout)

    def lendfolio(self, *arguments, code=0):
        return self("lendfolio", *arguments, code=code)

    def run(self, *options):
        """The stages that did any work, apart from those that always do."""
        lines = [line.split() for line in self.lendfolio("run", *options).splitlines()]
        return {words[0] for words in lines if words[1:] == ["running"]} - {"stamp", "promote", "champion", "publish"}

    @contextmanager
    def started(self, *command):
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=self.root,
            env=self.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        with process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def set(self, **sections):
        set_params(self.root / "params.yaml", **sections)

    def add_tape(self):
        """The book eight months after training, during which default hazards were doubled."""
        write_csv(as_lending_club(MARKET.book()), self.root / "data/raw/loans/december.csv")

    def add_endless_stage(self):
        """A user's own, named mine. What is returned waits for it to start, and gives its process."""
        script = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(600)"
        graph, stage = self.root / "dvc.yaml", json.dumps({"cmd": f'"{sys.executable}" -c "{script}"'})
        graph.write_text(graph.read_text().replace("\nstages:", f"\nstages:\n  mine: {stage}"))
        return lambda: psutil.Process(int(self.wait_for(lambda: (self.root / "pid").exists() and self.read("pid"))))

    def skip_search(self):
        self.set(model={"clusters": 2, "experts": 2, "penalty": 1, "folds": 2})

    def rows(self, name):
        with (self.root / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def read(self, name):
        return (self.root / name).read_bytes()

    @property
    def facts(self):
        return json.loads(self.read("reports/summary.json"))

    @property
    def spent(self):
        return sum(float(order["amount"]) for order in self.rows("reports/orders.csv"))

    @staticmethod
    def hear(process, *words):
        """Read a running command's progress up to the first line that has all the words."""
        lines = []
        for line in process.stderr:
            if all(word in line for word in words):
                return line
            lines.append(line)
        pytest.fail(f"never said {words}:\n{''.join(lines)}")

    @staticmethod
    def wait_for(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.3)
        return result

    @classmethod
    def address_of(cls, server, *words):
        """Servers are started on port 0 and asked, because a port found free beforehand may be taken meanwhile."""
        return re.search(r"\w+://127\.0\.0\.1:\d+", cls.hear(server, *words))[0]


@pytest.fixture(scope="session", autouse=True)
def no_server_of_the_developers(tmp_path_factory):
    """Whatever their environment or their Prefect profile names."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PREFECT_API", "PREFECT_PROFILE"))]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """As an installed release is. Where Python may write no bytecode, each stage would compile its modules again."""
    for package in ("lendfolio", "tasks", "flows"):
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, worker_id):
    """A workspace after its first run, made once for all workers. Tests only read it."""
    shared = tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent
    with FileLock(shared / "trained.lock"):
        if not (shared / "trained/reports/orders.csv").exists():
            shutil.rmtree(shared / "trained", ignore_errors=True)
            files = write_marketplace(MARKET, shared / "market")
            write_csv(as_lending_club(MARKET.book(TRAINED_ON)), files["loans"])
            options = (part for kind, path in files.items() for part in (f"--{kind}", path))
            Desk(shared).lendfolio("init", "trained", *options)
            Desk(shared / "trained").set(portfolio={"budget": 5000, "target_return": 0.05})
            Desk(shared / "trained").run()
    return Desk(shared / "trained")


@pytest.fixture
def desk(trained, tmp_path):
    """A copy of it elsewhere, so that every test also shows that a workspace can be moved."""
    return Desk(shutil.copytree(trained.root, tmp_path / "my loans [2024]"))


@pytest.fixture(scope="session")
def desk_at():
    return Desk


@pytest.fixture
def page():
    """A page in a real browser, with the script errors that it raises and the requests that it makes."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium is installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        page.errors, page.requests = [], []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("request", lambda request: page.requests.append(request.url))
        yield page
