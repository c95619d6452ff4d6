from pathlib import Path

import polars as pl
import pytest
import yaml

from lendfolio.reading import DataSettings, read_loans
from lendfolio.simulator import Marketplace, as_lending_club


@pytest.fixture(scope="session")
def market():
    return Marketplace(loans=120, listings=30, investors=0, seed=3)


@pytest.fixture(scope="session")
def book(market):
    """A simulated book as the text of Lending Club's cells."""
    return as_lending_club(market.book()).cast(pl.String)


@pytest.fixture(scope="session")
def listings(market):
    return as_lending_club(market.open_listings()).cast(pl.String)


@pytest.fixture(scope="session")
def clean(book, tmp_path_factory):
    """The loans that every other way of saving `book` must give."""
    path = tmp_path_factory.mktemp("clean") / "book.csv"
    book.write_csv(path)
    return read_loans(path).loans.drop("source_file", "source_row")


@pytest.fixture
def save(tmp_path):
    """Writes a table as CSV, a dict as YAML, or text or bytes as they are."""

    def saved(content, name="book.csv"):
        if isinstance(content, pl.DataFrame):
            content = content.write_csv()
        if isinstance(content, dict):
            content, name = yaml.safe_dump(content), "mapping.yaml"
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return saved


@pytest.fixture
def read(save):
    """Reads a file, or what `save` can write, and checks that every row is accounted for."""

    def reading(content, mapping=None, **settings):
        path = content if isinstance(content, Path | list) else save(content)
        result = read_loans(path, save(mapping) if isinstance(mapping, dict) else mapping, DataSettings(**settings))
        summary = result.summary
        assert (summary["loans_kept"], summary["rows_quarantined"]) == (result.loans.height, result.quarantine.height)
        assert summary["rows_read"] == summary["loans_kept"] + summary["rows_quarantined"] + summary["lines_skipped"]
        return result

    return reading


@pytest.fixture
def loans_of(read):
    return lambda *arguments, **settings: read(*arguments, **settings).loans.drop("source_file", "source_row")


@pytest.fixture(scope="session")
def edited():
    """A table with some cells of one row replaced. The first row of data is row 2 of its file."""

    def edit(table, at, **cells):
        here = pl.int_range(pl.len()) == at
        return table.with_columns(
            **{name: pl.when(here).then(pl.lit(cell, pl.String)).otherwise(name) for name, cell in cells.items()}
        )

    return edit


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small file arrive in many batches, as a large one does."""
    monkeypatch.setattr("lendfolio.reading.containers.BLOCK_BYTES", 4_000)
