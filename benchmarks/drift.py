"""How often drift is flagged, where there is none and where there is.

python -m benchmarks.drift [--book FILE]

Evidently's charts would take hours over so many trials, so its two scores are worked out here, and every 200th trial
checks them against `drift` itself.
"""

from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import polars as pl
from scipy.stats import ks_2samp

from lendfolio.monitoring import drift
from lendfolio.monitoring.comparisons import Comparison, comparisons
from lendfolio.reading import read_loans
from lendfolio.reports import table
from lendfolio.risk.inputs import allowed
from lendfolio.settings.monitoring import MonitoringSettings
from lendfolio.simulator import Marketplace

SIZES = ((30, 30), (500, 31), (500, 2000), (10_000, 31), (10_000, 400))  # rows of history, and listings
Draw = Callable[[int], pl.DataFrame]
random = np.random.default_rng(0)


def levels(weights: np.ndarray) -> Draw:
    return lambda rows: pl.DataFrame({"x": random.choice(weights.size, rows, p=weights / weights.sum()).astype(str)})


def numbers(shift: float = 0, blank: float = 0) -> Draw:
    return lambda rows: pl.DataFrame(
        {"x": np.where(random.random(rows) < blank, np.nan, random.normal(shift, 1, rows))}
    )


def rows_of(loans: pl.DataFrame) -> Draw:
    features = loans.select(allowed(loans))
    return lambda rows: features[random.integers(features.height, size=rows)]


def has_drifted(comparison: Comparison) -> bool:
    if comparison.samples.is_category:
        return comparison.distance >= comparison.threshold
    return bool(ks_2samp(comparison.samples.history, comparison.samples.listings).pvalue <= comparison.threshold)


def flagged_share(draws: tuple[Draw, Draw], sizes: tuple[int, int], trials: int) -> float:
    """Of the trials, those in which any column has drifted."""
    flagged = 0
    for trial in range(trials):
        history, listings = (draw(rows) for draw, rows in zip(draws, sizes, strict=True))
        found = any(map(has_drifted, comparisons(history, listings, MonitoringSettings().significance)))
        if trial % 200 == 0:
            assert found == any(column["drifted"] for column in drift(history, listings)["columns"])
        flagged += found
    return flagged / trials


@click.command(help=__doc__)
@click.option("--book", "path", type=Path, help="Draw whole rows from this loan book in place of the simulator's.")
def main(path: Path | None) -> None:
    book = rows_of(read_loans(path).loans if path else Marketplace(loans=50_000, investors=0).book())
    even, rare = levels(np.ones(50)), levels(1 / np.arange(1, 201) ** 1.5)
    cases = {
        "none: 50 even levels": (even, even, 2000),
        "none: 200 levels, most rare": (rare, rare, 2000),
        "none: a number, 10% blank": (numbers(blank=0.1), numbers(blank=0.1), 2000),
        "none: every column of a book": (book, book, 400),
        "a number moves by half a deviation": (numbers(), numbers(0.5), 200),
        "10 of 50 levels become three times as common": (even, levels(np.repeat([3.0, 1.0], [10, 40])), 200),
        "a number turns 96% blank": (numbers(), numbers(blank=0.96), 200),
    }
    rows = [
        [name, f"{trials:,}", *(f"{flagged_share((before, now), sizes, trials):.1%}" for sizes in SIZES)]
        for name, (before, now, trials) in cases.items()
    ]
    print(table(("Change", "Trials", *(f"{past:,} and {listed:,}" for past, listed in SIZES)), rows, "github"))


if __name__ == "__main__":
    main()
