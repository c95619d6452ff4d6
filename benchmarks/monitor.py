"""How soon the monitor catches a change, and how often it cries wolf: month-by-month replays.

python -m benchmarks.monitor [--seeds N] [--tapes N] [--book FILE --from YYYY-MM]
"""

from dataclasses import replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

from lendfolio import Bundle
from lendfolio.loans import observe
from lendfolio.loans.timeline import first_day, month_of
from lendfolio.monitoring import judge, performance
from lendfolio.monitoring.loan_months import loan_months
from lendfolio.reading import read_loans
from lendfolio.reading.past_arrears import with_precedents
from lendfolio.settings.history import HistorySettings
from lendfolio.simulator import Marketplace, Shock

AGE, REPLAY, AFTERWARDS = 36, 12, 6  # months
MARKET = Marketplace(loans=1000 * (AGE + 24), months=AGE + 24, listings=0, investors=0)
CUT_OFF = month_of(MARKET.end) - 24
LAG = HistorySettings().charge_off_lag
# Each shock, the month after the cut-off in which its first default is charged off, and the months allowed from then.
SHOCKS = {
    "All hazards up by a quarter": (Shock(first_day(CUT_OFF + 1), 1.25), LAG, 3),
    "New loans' hazards up by a half": (Shock(first_day(CUT_OFF + 1), 1.5, new_loans_only=True), LAG + 1, 8),
}


@lru_cache(maxsize=64)
def tape(market: Marketplace, months_on: int) -> pl.DataFrame:
    return market.book(first_day(CUT_OFF + months_on))


def book_of(market: Marketplace, months_on: int, tapes: int) -> pl.DataFrame:
    """As a lender has it who keeps that many monthly tapes."""
    kept = pl.concat(tape(market, months_on - age) for age in range(tapes))
    return observe(with_precedents(tape(market, months_on), kept))


def is_degraded(champion: Bundle, book: pl.DataFrame) -> bool:
    return performance(champion, book)["verdict"] == "degraded"


def after_shock(champion: Bundle, market: Marketplace, tapes: int) -> dict[str, Any]:
    """Retrain in each month that the monitor asks, until a challenger is promoted."""
    found: dict[str, Any] = {"caught": np.inf, "old": np.nan, "new": np.nan}
    for months_on in range(1, 24 - AFTERWARDS + 1):
        if is_degraded(champion, book := book_of(market, months_on, tapes)):
            found["caught"] = min(found["caught"], months_on)
            if judge(challenger := Bundle.fit(book), champion, book).promote:
                later = book_of(market, months_on + AFTERWARDS, tapes)
                for name, bundle in {"old": champion, "new": challenger}.items():
                    months = loan_months(bundle.model, later, CUT_OFF + months_on)
                    found[name] = abs(months["defaulted"].sum() / months["hazard"].sum() - 1)
                break
    return found


def replay_simulator(seeds: int, tapes: int) -> None:
    false_alarms, results = 0, {name: [] for name in SHOCKS}
    for seed in range(seeds):
        market = replace(MARKET, seed=seed)
        champion = Bundle.fit(book_of(market, 0, tapes))
        books = (book_of(market, months_on, tapes) for months_on in range(1, REPLAY + 1))
        false_alarms += sum(is_degraded(champion, book) for book in books)
        for name, (shock, _, _) in SHOCKS.items():
            results[name].append(after_shock(champion, replace(market, shock=shock), tapes))
    print(f"Simulated, {seeds} seeds. Without change: {false_alarms} false retrains in {seeds * REPLAY} months.")
    for name, (_, first_known, allowed) in SHOCKS.items():
        caught, old, new = (np.array([result[key] for result in results[name]]) for key in ("caught", "old", "new"))
        print(
            f"{name}: caught within {allowed} months of the first charge-off in"
            f" {(caught < first_known + allowed).sum()} seeds; months from the change itself"
            f" {np.sort(caught).tolist()}. The promoted model is better calibrated"
            f" in {(new < old).sum()} seeds: the next {AFTERWARDS} months' defaults are off by {np.nanmean(new):.1%}"
            f" on average, against {np.nanmean(old):.1%}."
        )


def replay_book(path: Path, start: date) -> None:
    loans, champion = read_loans(path).loans, None
    for now in map(first_day, range(month_of(start), month_of(loans["issue_date"].max()) + 2)):
        history = HistorySettings(as_of=now)
        book = observe(loans, history)
        found = performance(champion, book) if champion else {"verdict": "first model", "reason": ""}
        line = f"{now:%Y-%m}  {found['verdict']}. {found['reason']}"
        if found["verdict"] in ("first model", "degraded"):
            verdict = judge(challenger := Bundle.fit(loans, history=history), champion, book)
            champion = challenger if verdict.promote else champion
            line += f" {'Promoted' if verdict.promote else 'Not promoted'}: {verdict.reason}"
        print(line, flush=True)


@click.command(help=__doc__)
@click.option("--seeds", default=20)
@click.option("--tapes", default=12, help="How many monthly tapes the simulated lender keeps.")
@click.option("--book", type=Path, help="Replay this loan book in place of the simulator.")
@click.option("--from", "start", type=click.DateTime(["%Y-%m"]), default="2009-01")
def main(seeds: int, tapes: int, book: Path | None, start: Any) -> None:
    replay_book(book, start.date()) if book else replay_simulator(seeds, tapes)


if __name__ == "__main__":
    main()
