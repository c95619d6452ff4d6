from datetime import date

import polars as pl
import pytest

from lendfolio.settings.model import ModelSettings
from lendfolio.simulator import Marketplace


@pytest.fixture(scope="session")
def quick():
    """A model that skips the search."""
    return ModelSettings(clusters=2, experts=1, penalty=1, folds=2)


@pytest.fixture(scope="session")
def market():
    return Marketplace(loans=3000, listings=0, months=40, investors=100, bids_per_loan=6)


@pytest.fixture(scope="session")
def closed(market):
    return market.book(date(2031, 1, 1))


@pytest.fixture(scope="session")
def pickling_mapper():
    """What Dask's workers do: it copies the work, and does the pieces in any order."""
    import pickle

    def mapper(work, pieces):
        return [pickle.loads(pickle.dumps(work))(piece) for piece in list(pieces)[::-1]][::-1]

    return mapper


@pytest.fixture(scope="session")
def assert_same():
    from polars.testing import assert_frame_equal

    def check(first, second):
        assert (first.notes, list(first.tables)) == (second.notes, list(second.tables))
        for ours, theirs in zip(first.tables.values(), second.tables.values(), strict=True):
            assert_frame_equal(
                *(table.select(pl.exclude("seconds")) for table in (ours, theirs)), abs_tol=1e-9, rel_tol=0
            )

    return check
