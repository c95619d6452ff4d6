import re
import shutil
import sys
from pathlib import Path

import mlflow
import yaml

from lendfolio import errors
from tests.in_process import lendfolio
from tests.manual import blocks, commands, mentioned_commands, pages

ROOT = Path(__file__).parents[2]


def test_the_python_examples_run(desk, monkeypatch, capsys):
    *library, launching = blocks(ROOT / "docs/python.md", "python")
    monkeypatch.chdir(desk.root)
    exec("\n".join(library), {})
    assert "orders for $2,000" in capsys.readouterr().out
    (desk.root / "launching.py").write_text(launching.replace('"work"', '"."'), encoding="utf-8")
    assert "5000" in desk(sys.executable, "launching.py")


def test_the_registry_example_runs(desk, monkeypatch):
    shutil.copy(desk.root / "data/raw/listings/listings.csv", desk.root)
    monkeypatch.chdir(desk.root)
    names = {}
    try:
        exec(*blocks(ROOT / "docs/registry.md", "python"), names)
    finally:
        mlflow.set_tracking_uri(None)
    lendfolio(desk, "score", "listings.csv", "-o", "scores.csv")
    assert list(names["scores"]["irr"]) == [float(row["irr"]) for row in desk.rows("scores.csv")]


def test_the_investing_examples_run(desk):
    shutil.copy(desk.root / "data/raw/listings/listings.csv", desk.root)
    desk.set(portfolio={"budget": 15_000})
    lendfolio(desk, "score", "listings.csv", "-o", "scores.csv")
    for words in commands(ROOT / "docs/investing.md"):
        lendfolio(desk, *words)
    assert sum(listed["placed"] for listed in lendfolio(desk, "orders", "list", "--json")) == 5000


def test_the_parameters_example_is_valid(desk):
    (example,) = blocks(ROOT / "docs/parameters.md", "yaml")
    desk.set(**yaml.safe_load(example))
    assert lendfolio(desk, "orders", "list", "--json")


def test_every_command_and_option_in_the_manual_exists():
    assert len(mentioned_commands(ROOT)) > 40


def test_every_link_leads_somewhere():
    for page in [*pages(ROOT), ROOT / "CHANGELOG.md", ROOT / "data/README.md"]:
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w-]", "", name.lower().replace(" ", "-")) for name in headings}, anchor


def test_every_exit_code_is_documented():
    page = (ROOT / "docs/operating.md").read_text(encoding="utf-8")
    for error in (errors.LendfolioError, *errors.LendfolioError.__subclasses__()):
        assert f"\n| {error.exit_code} | " in page
