"""What `lint-imports` cannot see."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = [path for package in ("lendfolio", "flows", "tasks") for path in sorted((ROOT / package).rglob("*.py"))]

# The libraries come first: what they do when they are imported is their own affair.
IMPORT_EVERYTHING = """
import os
before = dict(os.environ)
import lendfolio
print(sorted(name for name, value in os.environ.items() if before.get(name) != value))

import atexit, gc, importlib, logging, sys
import dvc.repo.reproduce, dvc.stage.run, prefect.main, prefect.artifacts, prefect.blocks.notifications, prefect.events
import filelock, polars, sklearn.ensemble, scipy.stats, torch

def state():
    loggers = [logging.getLogger(name) for name in (None, "dvc", "prefect", "lendfolio", "flows", "tasks")]
    levels = [(logger.level, list(logger.handlers)) for logger in loggers]
    numbers = gc.get_threshold(), gc.get_freeze_count(), torch.get_num_threads(), logging.raiseExceptions
    return set(os.environ.items()), list(sys.path), levels, numbers, dict(vars(dvc.stage.run))

before = state()
for name in sys.argv[1:]:
    importlib.import_module(name)
assert state() == before, [part for part, was in zip(state(), before) if part != was]
sys.exit(7)  # which an exit handler of ours could turn into 0
"""


def test_importing_changes_nothing_global_but_the_switches_for_usage_reporting():
    modules = [".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__") for path in SOURCES]
    done = subprocess.run([sys.executable, "-c", IMPORT_EVERYTHING, *modules], env={}, capture_output=True, text=True)
    assert done.returncode == 7, done.stderr
    switches = ast.literal_eval(done.stdout)
    assert len(switches) == 7
    assert all(any(word in name for word in ("ANALYTICS", "TELEMETRY", "TRACK")) for name in switches)


def test_nothing_outside_risk_reads_what_a_model_has_learnt():
    learnt = {"design_", "support_", "members_", "reference_loan_"}
    for path in (path for path in SOURCES if path.parent.name != "risk"):
        attributes = {node.attr for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Attribute)}
        assert not attributes & learnt, path
