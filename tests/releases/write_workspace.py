"""Have an installed release write the small simulated workspace that the upgrade is tested on.

    python tests/releases/write_workspace.py SCRIPTS CHECKOUT FOLDER OUT.tar.xz

SCRIPTS holds that release's `lendfolio`, and CHECKOUT its manual. FOLDER is where to work; MLflow records its path.
"""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

OWN_STAGE = """
  # My own check, which the auditors asked for.
  count:
    cmd: python count.py
    deps: [count.py, data/portfolio]
    outs:
      - count.txt: {cache: false}

plots:"""
COUNT = 'open("count.txt", "w").write(str(len(open("data/portfolio/orders.csv").readlines()) - 1))\n'
# The next run derives these again, and they would make the archive many times as large.
LEFT_OUT = (".dvc/cache", ".dvc/tmp", ".lendfolio", ".git", "data/report", "reports/index.html")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def main(scripts, checkout, folder, archive):
    environment = os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}", "LOGNAME": "investor"}
    work, expected = folder / "work", folder / "expected"

    def lendfolio(line, within=work):
        return subprocess.check_output(["lendfolio", *line.split()], cwd=within, env=environment)

    expected.mkdir(parents=True)
    market = "--loans 700 --listings 120 --months 48 --end 2012-06 --investors 20 --bids-per-loan 2 --seed 4"
    lendfolio(f"simulate market {market}", folder)
    lendfolio("init work --loans market/loans.csv --listings market/listings.csv --bids market/bids.csv", folder)
    edit(work / "params.yaml", "budget: 15000 ", "budget: 2000 ")
    edit(work / "params.yaml", "  target_return: 0.06", "  # Agreed with the committee.\n  target_return: 3%")
    edit(work / "dvc.yaml", "\nplots:", OWN_STAGE)
    edit(work / "dvc.yaml", "cmd: lendfolio stage score", "cmd: lendfolio stage score  # the one that I watch")
    (work / "count.py").write_text(COUNT)
    lendfolio("run")
    lendfolio("orders placed latest")

    # Version 2 is promoted and then withdrawn, so the champion is not the newest model.
    edit(work / "params.yaml", "fusion: residual ", "fusion: fitted ")
    edit(work / "params.yaml", "budget: 2000 ", "budget: 3000 ")
    lendfolio("run")
    lendfolio("models rollback --why Flat.")
    (work / "mine.csv").write_text("loan_id,amount\nsim-0000650,100\n")
    lendfolio("holdings --holdings mine.csv")
    lendfolio("run")
    lendfolio("backtest --from 2011-01 --until 2011-03")

    lendfolio(f"score data/raw/listings/listings.csv --bids data/raw/bids/bids.csv -o {expected / 'scores.csv'}")
    shutil.copy(work / "reports/orders.csv", expected)
    for name, command in {"lists": "orders list", "log": "models log", "holdings": "holdings"}.items():
        (expected / f"{name}.json").write_bytes(lendfolio(f"{command} --json"))
    shutil.copytree(checkout / "docs", folder / "manual/docs", ignore=shutil.ignore_patterns("*.png"))
    shutil.copy(checkout / "README.md", folder / "manual")

    def kept(member):
        member.uname = member.gname = ""
        return None if member.name.removeprefix("work/") in LEFT_OUT else member

    with tarfile.open(archive, "w:xz") as file:
        for name in ("work", "expected", "manual"):
            file.add(folder / name, name, filter=kept)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
