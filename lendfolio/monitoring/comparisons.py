"""What Evidently is asked about each column: the two samples, the method, and the threshold that makes it drift.

A column has drifted when the difference is significant and material: either alone cries wolf, on large files and on
small ones. Methods are pinned, because Evidently would choose by the number of rows. Its chi-square test takes the
history's shares for exact, so categories are judged by their distance, against the distances that chance alone gives.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial.distance import jensenshannon
from scipy.stats import wasserstein_distance

MIN_ROWS = 30
MOST_LEVELS = 60
LARGEST = 1e13
MATERIAL_DISTANCE = 0.1
BEYOND_THRESHOLD = 5  # of the shuffles, which therefore number this over the chance of a false alarm
MOST_SHUFFLES = 200_000


class Samples(NamedTuple):
    """A column's values, or whether it is blank, without nulls. Categories are text, and the rest are floats."""

    column: str
    of_blanks: bool
    history: pl.Series
    listings: pl.Series

    @property
    def name(self) -> str:
        return _inert(pl.Series([f"{self.column} (blank or given)" if self.of_blanks else self.column])).item()

    @property
    def is_category(self) -> bool:
        return self.history.dtype == pl.String


class Comparison(NamedTuple):
    samples: Samples
    method: str
    threshold: float
    distance: float
    p_value: float | None  # None where that is Evidently's score


def comparisons(history: pl.DataFrame, listings: pl.DataFrame, significance: float) -> list[Comparison]:
    """For the columns that both have. They share one chance of a false alarm, `significance`."""
    if min(history.height, listings.height) < MIN_ROWS:
        return []
    pairs = [pair for column in history if column.name in listings for pair in _samples(column, listings[column.name])]
    return [(_of_levels if pair.is_category else _of_numbers)(pair, significance / len(pairs)) for pair in pairs]


def stability_index(samples: Samples) -> float:
    """The PSI, over the levels or the history's tenths. Credit teams track it; here it decides nothing."""
    sides = [samples.history, samples.listings]
    if not samples.is_category:
        edges = np.unique(np.quantile(samples.history, np.arange(1, 10) / 10, method="lower"))
        sides = [pl.Series(np.searchsorted(edges, side)) for side in sides]
    before, now = (np.maximum(counts / counts.sum(), 1e-4) for counts in _level_counts(sides))
    return float((now - before) @ np.log(now / before))


def comparable(column: pl.Series, like: pl.Series) -> pl.Series:
    """Text or floats, as `like` is. Infinity and NaN are blanks."""
    if not like.dtype.is_numeric():
        return _inert(column.cast(pl.String))
    numbers = column.cast(pl.Float64, strict=False)
    # Evidently's histograms fail on a range that is too narrow, beside its values, to be cut into bins.
    return (
        numbers.set(~numbers.is_finite().fill_null(True), None)
        .clip(-LARGEST, LARGEST)
        .cast(pl.Float32)
        .cast(pl.Float64)
    )


def _samples(history: pl.Series, listings: pl.Series) -> Iterator[Samples]:
    sides = [comparable(side, history) for side in (history, listings)]
    if min(side.count() for side in sides) >= MIN_ROWS:
        known = [side.drop_nulls() for side in sides]
        yield Samples(history.name, False, *(_pooled(known) if known[0].dtype == pl.String else known))
    if any(side.has_nulls() for side in sides) and any(side.count() for side in sides):
        blanks = (side.is_null().replace_strict({True: "blank", False: "given"}) for side in sides)
        yield Samples(history.name, True, *blanks)


def _of_numbers(samples: Samples, false_alarms: float) -> Comparison:
    """The Kolmogorov–Smirnov test, which no p-value passes unless the Wasserstein distance is material."""
    history, listings = samples.history.to_numpy(), samples.listings.to_numpy()
    distance = float(wasserstein_distance(history, listings) / max(history.std(), 0.001))
    return Comparison(samples, "ks", false_alarms if distance >= MATERIAL_DISTANCE else -1.0, distance, None)


def _of_levels(samples: Samples, false_alarms: float) -> Comparison:
    """A permutation test, which is exact at every size: the rows are dealt out to the two sides again, at random."""
    before, now = _level_counts([samples.history, samples.listings])
    shuffles = min(math.ceil(BEYOND_THRESHOLD / false_alarms), MOST_SHUFFLES)
    dealt = np.random.default_rng(0).multivariate_hypergeometric(before + now, now.sum(), shuffles)
    with np.errstate(invalid="ignore"):  # rounding may leave equal shares a hair below no distance
        distance = float(np.nan_to_num(jensenshannon(before, now)))
        by_chance = np.sort(np.nan_to_num(jensenshannon(before + now - dealt, dealt, axis=1))) + 1e-9  # ties count
    # In a small sample, the second is the distance that three rows of an unseen level would make.
    material = max(MATERIAL_DISTANCE, min(before.sum(), now.sum()) ** -0.5)
    p_value = (1 + np.sum(by_chance >= distance)) / (1 + shuffles)
    threshold = max(material, by_chance[-BEYOND_THRESHOLD])
    return Comparison(samples, "jensenshannon", float(threshold), distance, float(p_value))


def _level_counts(sides: Sequence[pl.Series]) -> list[np.ndarray]:
    levels = pl.concat(sides).unique().sort()
    return [np.bincount(levels.search_sorted(side), minlength=levels.len()) for side in sides]


def _pooled(sides: Sequence[pl.Series]) -> list[pl.Series]:
    """Rarity is judged on both sides together, so that the choice favours neither."""
    counts = pl.concat(sides).rename("level").value_counts().sort("count", "level", descending=True)
    common = counts["level"].head(MOST_LEVELS).to_list()
    return [side.set(~side.is_in(common), "(rare)") for side in sides]


def _inert(text: pl.Series) -> pl.Series:
    """Evidently writes names and levels into its page's script as they are."""
    return text.str.replace_many({"<": "‹", ">": "›"})
