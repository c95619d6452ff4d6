import re
import shlex
import shutil
import sys
from pathlib import Path

import yaml

from lendfolio import errors
from lendfolio.cli.main import cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lendfolio ")]


def test_the_python_examples_run(desk):
    *library, launching = blocks("docs/python.md", "python")
    (desk.root / "library.py").write_text("\n".join(library), encoding="utf-8")
    assert "orders for $2,000" in desk(sys.executable, "library.py")
    (desk.root / "launching.py").write_text(launching.replace('"work"', '"."'), encoding="utf-8")
    assert "5000" in desk(sys.executable, "launching.py")


def test_the_investing_examples_run(desk):
    shutil.copy(desk.root / "data/raw/listings/listings.csv", desk.root)
    desk.set(portfolio={"budget": 15_000})
    desk.lendfolio("score", "listings.csv", "-o", "scores.csv")
    for words in commands("docs/investing.md"):
        desk.lendfolio(*words)
    assert sum(listed["placed"] for listed in desk.lendfolio("orders", "list", "--json")) == 5000


def test_the_parameters_example_is_valid(desk):
    (example,) = blocks("docs/parameters.md", "yaml")
    desk.set(**yaml.safe_load(example))
    assert desk.lendfolio("orders", "list", "--json")


def test_every_command_and_option_in_the_manual_exists():
    for page in PAGES:
        for line in re.findall(r"(?:^|`)lendfolio ([a-z][^`\n#]*)", page.read_text(encoding="utf-8"), re.MULTILINE):
            command, words = cli, line.split()
            while words and words[0].isalpha() and hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
            assert {word for word in words if word.startswith("--")} <= known, line


def test_every_link_leads_somewhere():
    for page in PAGES:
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
