"""What a model is given to learn interactions with, by the size of its book."""

from dataclasses import replace

import numpy as np
import polars as pl

from lendfolio.loans.sampling import evenly_spaced
from lendfolio.parallel import slices, threaded
from lendfolio.risk.cliffs import find_cliffs
from lendfolio.risk.design import Design
from lendfolio.risk.experts import single_threaded
from lendfolio.risk.fitting import fit_experts
from lendfolio.risk.metrics import expected_by_now
from lendfolio.risk.prior import Choice
from lendfolio.risk.training_set import CHUNK, TrainingSet
from lendfolio.settings.model import ModelSettings

HIDDEN_UNITS, DEFAULTS_FOR_UNITS = 4, 5_000  # more units take longer, and have predicted no better
CLIFF_LOANS, PLAIN_LOANS = 400_000, 80_000  # at most


def hidden_units(book: pl.DataFrame, settings: ModelSettings) -> int:
    if settings.hidden_units is not None:
        return settings.hidden_units
    return HIDDEN_UNITS if book["default_chance"].sum() >= DEFAULTS_FOR_UNITS else 0


def with_cliffs(book: pl.DataFrame, design: Design, settings: ModelSettings) -> Design:
    """They are sought in what a plain model gets wrong, and only in a book that is given hidden units too."""
    if not hidden_units(book, settings):
        return design
    sample = evenly_spaced(book, CLIFF_LOANS)
    plain = fit_experts(TrainingSet.of(evenly_spaced(sample, PLAIN_LOANS), design, settings.device), Choice(experts=1))

    def expected(rows: slice) -> np.ndarray:
        return expected_by_now(sample[rows], design.lifetimes(sample[rows], [plain]))

    with single_threaded():
        outcomes = sample["default_chance"].to_numpy(), np.concatenate(threaded(expected, slices(sample.height, CHUNK)))
        encoded = design.encoder.transform(design.encoder.table(sample))
        return replace(design, cliffs=find_cliffs(design.encoder, encoded, *outcomes))
