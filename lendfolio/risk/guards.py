"""Features that give the outcome away, as only a figure written after the listing could."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from lendfolio.errors import ModelError
from lendfolio.loans.arrays import Floats
from lendfolio.loans.protected import refuse_protected
from lendfolio.loans.sampling import evenly_spaced
from lendfolio.risk import inputs, metrics
from lendfolio.risk.encoder import Encoder
from lendfolio.risk.sample import require_evidence

SAMPLE = 40_000
IMPLAUSIBLE_AUC = 0.85  # the best honest feature, a platform's own rate, reaches about 0.7
IMPLAUSIBLE_SHARE = 0.9  # no value known at listing marks out loans of which nine in ten default
STRONG_AUC = 0.7  # a weaker feature is not compared with the others, or between old and new loans
IMPLAUSIBLE_LEAD = 0.05  # in AUC, over all the other features together
IMPLAUSIBLE_FADING = 0.1  # in AUC, from the older loans to the newer
TWIN_CORRELATION = 0.8
RIDGE = 200  # loans' worth of doubt in each weight of the other features


class Area(NamedTuple):
    """An AUC and its standard error."""

    value: float
    error: float

    @classmethod
    def of(cls, defaulted: Floats, score: Floats) -> "Area":
        defaults, others = defaulted.sum(), (1 - defaulted).sum()
        if min(defaults, others) < 2:
            return cls(0.5, 1.0)
        area = metrics.auc(defaulted, score)
        return cls(area, metrics.auc_error(area, defaults, others))

    @property
    def assured(self) -> float:
        return self.value - 2 * self.error


def fit_encoder(
    book: pl.DataFrame,
    in_listings: Collection[str] | None = None,
    excluded: Collection[str] = (),
    confirmed: Collection[str] = (),
) -> Encoder:
    """The encoder for a book that passes every guard."""
    refuse_protected([name for name in book.columns if name not in excluded])
    require_evidence(book)
    encoder = Encoder.fit(book, in_listings, excluded)
    refuse_leaks(book, encoder, confirmed)
    return encoder


def refuse_leaks(book: pl.DataFrame, encoder: Encoder, confirmed: Collection[str] = ()) -> None:
    # Among closed loans of a live book, recent features would look prophetic, because early defaults close first.
    seen = evenly_spaced(book, SAMPLE).filter(metrics.WINDOW > 0)
    seen = seen.sort("issue_date", maintain_order=True)
    defaulted, table = seen["default_chance"].to_numpy(), encoder.table(seen)
    for name in encoder.features:
        source = inputs.sources(name)[0]
        if source not in confirmed and (sign := _sign_of_a_leak(name, table, defaulted, encoder)):
            raise ModelError(
                f"{name} predicts default {sign}, so it was probably recorded after the loan was listed. Add {source} "
                "to model.exclude_features, or fix the file. If you are sure that it never changed after the listing, "
                "add it to model.confirmed_features."
            )


def _sign_of_a_leak(name: str, table: pl.DataFrame, defaulted: Floats, encoder: Encoder) -> str | None:
    """The loans are in order of issue."""
    rate = _default_rates(table[name], defaulted)
    alone = Area.of(defaulted, rate)
    marked = defaulted[rate > IMPLAUSIBLE_SHARE].sum() / defaulted.sum() if defaulted.mean() < 0.5 else 0
    if alone.assured > IMPLAUSIBLE_AUC or marked > 0.1:
        return f"implausibly well on its own (AUC {alone.value:.2f})"
    if alone.value < STRONG_AUC - IMPLAUSIBLE_FADING or name == "interest_rate":  # which the contract fixes
        return None

    # In a small book the rates of twenty levels are noisy, and the number itself ranks better.
    score = max([rate, *_in_both_directions(table[name])], key=lambda score: Area.of(defaulted, score))
    alone = Area.of(defaulted, score)
    if alone.assured > STRONG_AUC and (others := _others_together(name, table, defaulted, encoder)) is not None:
        together = Area.of(defaulted, others)
        if alone.assured > together.value and alone.value > together.value + IMPLAUSIBLE_LEAD:
            return (
                f"far better than all the other features together (AUC {alone.value:.2f} against {together.value:.2f})"
            )

    # An updated figure has had longer to follow the older loans. A column that one era lacks is no such figure.
    old, new = np.array_split(np.arange(len(defaulted)), [np.searchsorted(defaulted.cumsum(), defaulted.sum() / 2)])
    before, after = (Area.of(defaulted[rows], score[rows]) for rows in (old, new))
    fading, is_in_both = before.value - after.value, table[name][new].count() > len(new) / 2
    is_clear = fading > max(IMPLAUSIBLE_FADING, 4 * np.hypot(before.error, after.error))
    if is_in_both and is_clear and before.assured > STRONG_AUC:
        return f"much better for old loans than for new ones (AUC {before.value:.2f} against {after.value:.2f})"
    return None


def _default_rates(column: pl.Series, defaulted: Floats) -> Floats:
    """At each loan's level of the feature. Each half is scored by the other's, so that many levels cannot fit noise."""
    level, half = _levels(column), np.arange(len(defaulted)) % 2
    loans, defaults = (
        np.bincount(2 * level + half, weights, 2 * level.max() + 2)[2 * level + 1 - half]
        for weights in (None, defaulted)
    )
    return (defaults + 2 * defaulted.mean()) / (loans + 2)


def _levels(column: pl.Series) -> np.ndarray:
    """Each category, or each twentieth of a number's range, as an integer. Missing is zero."""
    if column.dtype != pl.String:
        column = column.rank("min") * 20 // (column.len() + 1) + column.rank("max") * 20 // (column.len() + 1)
    return column.rank("dense").fill_null(0).to_numpy().astype(int)


def _in_both_directions(column: pl.Series) -> list[Floats]:
    if column.dtype == pl.String or not column.count():
        return []
    values = column.cast(pl.Float64).fill_null(column.median()).to_numpy()
    return [values, -values]


def _others_together(name: str, table: pl.DataFrame, defaulted: Floats, encoder: Encoder) -> Floats | None:
    """A cross-fitted ridge regression without the feature and its twins, such as the other end of a score's band.

    None if the interest rate is such a twin: then the feature was known when the loan was priced.
    """
    design, owners = encoder.transform(table).astype(float), [column.feature for column in encoder.columns]
    design -= design.mean(axis=1, keepdims=True)
    own, twins = _default_rates(table[name], defaulted), {name}
    own = design[owners.index(name)] if name in encoder.numbers else own - own.mean()
    for slope, other in zip(design, encoder.numbers, strict=False):
        if abs(slope @ own) > TWIN_CORRELATION * np.linalg.norm(slope) * np.linalg.norm(own):
            twins.add(other)
    if "interest_rate" in twins:
        return None
    design, fold = design[[owner not in twins for owner in owners]], np.arange(len(defaulted)) % 5
    score = np.zeros(len(defaulted))
    for held_out in range(5):
        seen, outcome = design[:, fold != held_out], (defaulted - defaulted.mean())[fold != held_out]
        weights = np.linalg.solve(seen @ seen.T + RIDGE * np.eye(len(seen)), seen @ outcome)
        score[fold == held_out] = weights @ design[:, fold == held_out]
    return score
