"""The hidden layer and the cliffs, which only a large book is given."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import expit

from lendfolio import DefaultModel
from lendfolio.errors import SettingsError
from lendfolio.loans import observe
from lendfolio.risk.cliffs import find_cliffs
from lendfolio.risk.encoder import Encoder
from lendfolio.simulator import Marketplace

SCORE, DEBT, ACCOUNTS = pl.col("credit_score"), pl.col("debt_to_income"), pl.col("open_accounts")
SMOOTH = -1.5 - 0.005 * (SCORE - 710) + 2 * (DEBT - 0.16)


@pytest.fixture(scope="module")
def book():
    return observe(Marketplace(loans=16_000, listings=0, months=24, investors=0).book(date(2031, 1, 1)))


def drawn(book, log_odds):
    """The true chances, and outcomes from them."""
    chance = expit(book.select(log_odds).to_series().to_numpy())
    return chance, np.random.default_rng(5).random(book.height) < chance


def cliffs_of(book, log_odds):
    """Beside a model that has only the smooth part."""
    encoder, (_, defaulted) = Encoder.fit(book), drawn(book, log_odds)
    encoded = encoder.transform(encoder.table(book))
    cliffs = find_cliffs(encoder, encoded, defaulted.astype(float), drawn(book, SMOOTH)[0])
    return cliffs, cliffs.indicators(encoded)


def test_a_planted_cliff_is_found_with_its_direction(book):
    corner = (SCORE < 700) & (DEBT > 0.2)
    cliffs, members = cliffs_of(book, SMOOTH + 0.8 * corner)
    assert np.mean(members[0] == book.select(corner).to_series().to_numpy()) > 0.95
    assert cliffs.directions[0] == 1


def test_chance_alone_makes_no_cliffs(book):
    assert not len(cliffs_of(book, SMOOTH)[0])


def test_an_interaction_is_learnt_only_with_hidden_units(book, quick):
    """Neither feature says anything alone."""
    history = pl.col("credit_history_months")
    chance, defaulted = drawn(book, -1.5 + 6 * (ACCOUNTS.rank() / pl.len() - 0.5) * (history.rank() / pl.len() - 0.5))
    loans = book.with_columns(
        status=pl.Series(np.where(defaulted, "defaulted", "repaid")),
        default_chance=defaulted.astype(float),
        months_paid=pl.when(pl.Series(defaulted)).then(pl.int_range(pl.len()) % 30).otherwise("term_months"),
    )
    errors = {}
    for units in (0, 2):
        model = DefaultModel(**dict(quick) | {"hidden_units": units, "clusters": 1, "experts": 1}).fit(loans)
        errors[units] = np.abs(model.predict_proba(loans)[:, 1] - chance).mean()
    assert errors[2] < 0.6 * errors[0]


def test_a_small_book_gets_none(fitted):
    assert fitted.card["validation"]["hidden_units"] == len(fitted.model.design_.cliffs) == 0


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_a_gpu_that_is_not_there_is_refused(book):
    with pytest.raises(SettingsError, match="Set it to cpu"):
        DefaultModel(device="cuda", clusters=1).fit(book.gather_every(10))


def test_a_gpu_is_not_taken_unasked(book, quick, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    model = DefaultModel(**dict(quick)).fit(book.gather_every(10))
    assert {member.features.device.type for member in model.members_} == {"cpu"}
