import json
import subprocess
import sys
from datetime import date
from types import SimpleNamespace

import polars as pl
import pytest
from click.testing import CliRunner

from lendfolio.cli.studies import backtest, compare
from lendfolio.errors import InputError
from lendfolio.studies import Study

TABLE = pl.DataFrame(
    {
        "strategy": ["[bold]Mine :smile:", "B"],
        "earned": [0.0612, float("nan")],
        "earned ±": [0.01, None],
        "loans": [1234, 0],
    }
)
GROWTH = pl.DataFrame({"month": [date(2020, 1, 1), None], "value": [None, None]})
STUDY = Study(
    "backtest",
    "Title",
    ["A note."],
    {"Returns": TABLE, "Growth": GROWTH},
    {"earned": ".2%", "earned ±": ".1%", "loans": ",d"},
)


def test_a_study_survives_strict_json(assert_same):
    restored = Study.from_dict(json.loads(json.dumps(STUDY.as_dict(), allow_nan=False)))
    assert_same(restored, STUDY)
    assert restored.as_text("Returns").rows() == [("[bold]Mine :smile:", "6.12% ±1.0%", "1,234"), ("B", "–", "0")]
    with pytest.raises(InputError, match="later release"):
        Study.from_dict(STUDY.as_dict() | {"format": 99})


def test_importing_the_commands_or_the_package_is_light():
    check = "import sys, lendfolio.cli.studies, lendfolio.studies; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.fixture
def calls(monkeypatch):
    made = []
    runner = SimpleNamespace(run_study=lambda workspace, name, **options: made.append((name, options)) or STUDY)
    monkeypatch.setattr("lendfolio.cli.studies.here", lambda: None)
    monkeypatch.setitem(sys.modules, "lendfolio.workspace.studies", runner)
    return made


def test_commands_pass_on_only_what_was_given(calls):
    result = CliRunner().invoke(backtest, "--from 2010-01 --target-return 6% --target-return 0.08 --json")
    assert json.loads(result.output) == STUDY.as_dict()
    CliRunner().invoke(compare, "strategies --seed 0 --budget 500")
    assert calls == [
        ("backtest", {"start": date(2010, 1, 1), "targets": ("6%", "0.08")}),
        ("strategies", {"seed": 0, "budgets": ("500",)}),
    ]


@pytest.mark.parametrize("columns", ["20", "100"])
def test_printing_keeps_names_as_text_and_figures_whole(calls, columns):
    output = CliRunner().invoke(compare, "models", env={"COLUMNS": columns}).output
    assert all(text in output for text in ("[bold]Mine", ":smile:", "6.12% ±1.0%", "1,234", "A note."))
    assert "Growth" not in output
