"""The commands as users start them: a whole run beside a plain script, and what small jobs spend on starting."""

import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.books import PUBLIC_FILE, SIZES, many_listings, simulated_book, simulated_listings
from benchmarks.harness import Row, Timing, timed

ENVIRONMENT = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"}
MODEL_LIBRARIES = "numpy, polars, scipy.optimize, sklearn.base, torch"


def measure(quick: bool) -> list[Row]:
    rows = [*_in_the_demo(quick), *(whole_run(loans) for loans in SIZES[: 1 if quick else 3])]
    return rows if quick else [*rows, whole_run(PUBLIC_FILE, with_peer=False)]


def whole_run(loans: int, with_peer: bool = True) -> Row:
    book, listings = simulated_book(loans), simulated_listings(SIZES[0])
    with TemporaryDirectory() as folder:
        _call(folder, "lendfolio", "init", ".", "--loans", book, "--listings", listings)
        ours = _call(folder, "lendfolio", "run")
        figures = json.loads(Path(folder, "metrics/model.json").read_bytes())
        script = (sys.executable, "-m", "benchmarks.peers", book, listings, folder)
        peer = _call(Path(__file__).parents[1], *script) if with_peer else None
    return Row(
        "lendfolio run",
        f"{loans:,} loans",
        ours,
        "a plain script" if with_peer else "",
        peer,
        f"AUC {figures['auc']:.3f}",
    )


def _in_the_demo(quick: bool) -> Iterator[Row]:
    with TemporaryDirectory() as folder:

        def command(line: str, repeats: int = 5) -> Timing:
            return _call(folder, *line.split(), repeats=repeats)

        def importing(libraries: str) -> tuple[str, Timing]:
            return f"import {libraries}", _call(folder, sys.executable, "-c", f"import {libraries}", repeats=5)

        yield Row("--help", "", command("lendfolio --help"), *importing("click"))
        yield Row("demo", "8,000 loans", command("lendfolio demo .", 1))
        yield Row("run, nothing to do", "", command("lendfolio run"))
        yield Row("dvc repro, nothing to do", "", command("dvc repro", 2))
        yield Row("run, new budget", "", command("lendfolio run --budget 9000", 1))
        (listings,) = Path(folder).glob("data/raw/listings/*")
        pl.read_csv(listings, infer_schema=False).head(300).write_csv(Path(folder, "today.csv"))
        models, tables, size = importing(MODEL_LIBRARIES), importing("numpy, polars"), "300 listings"
        yield Row("inspect", size, command("lendfolio inspect today.csv"), *tables)
        yield Row("score", size, command("lendfolio score today.csv -o scores.csv"), *models)
        yield Row("invest", size, command("lendfolio invest today.csv --target-return 5%"), *models)
        yield Row("invest --scores", size, command("lendfolio invest --scores scores.csv --target-return 5%"), *tables)
        for count in () if quick else (200_000, 2_000_000):
            scoring = _call(folder, "lendfolio", "score", many_listings(count), "-o", "scores.csv")
            yield Row("score", f"{count:,} listings", scoring)


def _call(folder: str | Path, *command: object, repeats: int = 1) -> Timing:
    words = list(map(str, command))
    return timed(lambda: subprocess.run(words, cwd=folder, env=ENVIRONMENT, check=True, capture_output=True), repeats)
