import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lendfolio.workspace.code import Code
from lendfolio.workspace.create import create
from lendfolio.workspace.stages import declared_stages
from tasks import stamp
from tests.stages import STAGES

ROOT = Path(__file__).parents[2]


@pytest.fixture
def source(tmp_path):
    for package in ("lendfolio", "tasks"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def is_redone_after(edited, stage, source):
    before = Code(source / "memo.json", source).hash_of(f"tasks.{stage}")
    with (source / edited).open("a") as file:
        file.write("\n")
    return Code(source / "memo.json", source).hash_of(f"tasks.{stage}") != before


@pytest.mark.parametrize(
    ("edited", "redone", "spared"),
    [
        ("lendfolio/risk/fitting.py", "train", "ingest"),
        ("lendfolio/portfolio/solver/search.py", "portfolio", "train"),
        ("lendfolio/reading/platforms/prosper.yaml", "ingest", "train"),
        ("lendfolio/reports/page/templates/page.css", "report", "portfolio"),
    ],
)
def test_a_change_of_code_touches_only_the_stages_that_run_it(source, edited, redone, spared):
    assert is_redone_after(edited, redone, source)
    assert not is_redone_after(edited, spared, source)


@pytest.mark.parametrize(
    ("statement", "is_run"),
    [
        ("import tasks.extra", True),
        ("import os, tasks.extra as more", True),
        ("from . import extra", True),
        ("from .extra import *", True),
        ("from tasks import (  # a comment (with brackets)\n    extra,\n)", True),
        ("def late():\n    try: pass\n    except OSError: import tasks.extra", True),
        ('"""\nfrom tasks import extra\n"""', False),
        ("if TYPE_CHECKING:\n    from tasks import extra", False),
    ],
)
def test_every_way_to_import_is_followed(tmp_path, statement, is_run):
    (tmp_path / "tasks").mkdir()
    for name, text in {"__init__": "", "extra": "", "stage": statement}.items():
        (tmp_path / f"tasks/{name}.py").write_text(text)
    assert is_redone_after("tasks/extra.py", "stage", tmp_path) == is_run


def test_a_stamp_covers_every_module_that_python_loads(tmp_path):
    script = f"""
import importlib, json, sys
loaded = {{}}
for stage in {STAGES}:
    for name in [name for name in sys.modules if name.partition(".")[0] in ("lendfolio", "tasks")]:
        del sys.modules[name]
    importlib.import_module(f"tasks.{{stage}}")
    loaded[stage] = [name for name in sys.modules if name.partition(".")[0] in ("lendfolio", "tasks")]
print(json.dumps(loaded))
"""
    loaded, code = json.loads(subprocess.check_output([sys.executable, "-c", script])), Code(tmp_path / "memo.json")
    for stage in STAGES:
        assert set(loaded[stage]) <= code.imported_by([f"tasks.{stage}"])


def test_tasks_has_a_module_for_each_stage_and_nothing_else():
    assert {path.name for path in (ROOT / "tasks").iterdir()} - {"__pycache__"} == {
        f"{name}.py" for name in ("__init__", *STAGES)
    }


def test_a_stage_gets_its_stamp_from_dvc_yaml_alone(tmp_path):
    workspace = create(tmp_path)
    (workspace.raw / "loans/book.csv").touch()
    added = "  audit:\n    cmd: lendfolio stage audit\n    meta: {watches: [policy/*.txt], owner: credit}\n"
    workspace.graph_file.write_text(workspace.graph_file.read_text().replace("  ingest:\n", f"{added}  ingest:\n"))
    assert list(declared_stages(workspace)) == ["stamp", "audit", *STAGES[1:]]

    def stamps():
        stamp.run(workspace)
        return {path.name: path.read_text() for path in (workspace.data / "stamps").iterdir()}

    before = stamps()
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/limits.txt").write_text("None.")
    assert [name for name, text in stamps().items() if text != before[name]] == ["audit"]

    before = stamps()
    for suite in (workspace.gx / "expectations").iterdir():
        suite.write_text(suite.read_text().replace('"notes": null', '"notes": "Ours"'))
    assert {name for name, text in stamps().items() if text != before[name]} == {"validate", "listings", "bids"}
