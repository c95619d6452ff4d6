from pathlib import Path

import pytest
from hypothesis import settings

import lendfolio
from lendfolio.settings.model import ModelSettings
from lendfolio.simulator import Marketplace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public loan files, which may not be redistributed with the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public Lending Club and Prosper files are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def market():
    return Marketplace(loans=6000, listings=200, months=48, investors=0, seed=1)


@pytest.fixture(scope="session")
def quick():
    """Settings that skip the search."""
    return ModelSettings(clusters=2, experts=2, penalty=1, folds=2)


@pytest.fixture(scope="session")
def fitted(market, quick):
    return lendfolio.Bundle.fit(market.book(), model=quick)
