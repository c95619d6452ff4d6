"""Books that no model should be trained on."""

from collections.abc import Collection

import numpy as np
import polars as pl

from lendfolio.errors import ModelError
from lendfolio.risk import inputs, metrics
from lendfolio.risk.encoder import Encoder

MIN_LOANS, MIN_DEFAULTS = 100, 10
IMPLAUSIBLE_AUC = 0.85  # the best honest feature, a platform's own rate, reaches about 0.7
IMPLAUSIBLE_SHARE = 0.9  # no value known at listing marks out loans of which nine in ten default
SAMPLE = 40_000


def fit_encoder(
    book: pl.DataFrame, in_listings: Collection[str] | None = None, excluded: Collection[str] = ()
) -> Encoder:
    """The encoder for a book that passes both guards."""
    require_evidence(book)
    encoder = Encoder.fit(book, in_listings, excluded)
    refuse_leaks(book, encoder)
    return encoder


def require_evidence(book: pl.DataFrame) -> None:
    seen = book.select(pl.col("default_chance").filter(metrics.WINDOW > 0))
    defaults = float(seen["default_chance"].sum())
    if seen.height < MIN_LOANS or min(defaults, seen.height - defaults) < MIN_DEFAULTS:
        raise ModelError(
            f"Too little history to learn from: {seen.height:,} loans have been observed, with {defaults:,.0f} "
            f"defaults. It takes {MIN_LOANS} loans, of which {MIN_DEFAULTS} defaulted and {MIN_DEFAULTS} did not. "
            "Add older loans, or widen the history's dates and conditions."
        )


def refuse_leaks(book: pl.DataFrame, encoder: Encoder) -> None:
    """Stop if one feature tells who defaulted, as only a figure written after the event could."""
    # Among closed loans of a live book, recent features would look prophetic, because early defaults close first.
    seen = book.gather_every(-(-book.height // SAMPLE)).filter(metrics.WINDOW > 0)
    defaulted = seen["default_chance"].to_numpy()
    half = np.arange(seen.height) % 2
    table = encoder.table(seen)
    for name in encoder.features:
        level = _levels(table[name])
        # Each half is scored by the other's default rates, so that many levels cannot fit noise.
        loans, defaults = (
            np.bincount(2 * level + half, weights, 2 * level.max() + 2)[2 * level + 1 - half]
            for weights in (None, defaulted)
        )
        rate = (defaults + 2 * defaulted.mean()) / (loans + 2)
        area = metrics.auc(defaulted, rate)
        assured = area - 2 * metrics.auc_error(area, defaulted.sum(), (1 - defaulted).sum())
        marked = defaulted[rate > IMPLAUSIBLE_SHARE].sum() / defaulted.sum() if defaulted.mean() < 0.5 else 0
        if assured > IMPLAUSIBLE_AUC or marked > 0.1:
            raise ModelError(
                f"{name} predicts default implausibly well on its own (AUC {area:.2f}), so it was probably recorded "
                f"after the loan was listed. Add {inputs.sources(name)[0]} to model.exclude_features, or fix the file."
            )


def _levels(column: pl.Series) -> np.ndarray:
    """Each category, or each twentieth of a number's range, as an integer. Missing is zero."""
    if column.dtype != pl.String:
        column = column.rank("min") * 20 // (column.len() + 1) + column.rank("max") * 20 // (column.len() + 1)
    return column.rank("dense").fill_null(0).to_numpy().astype(int)
