"""How far behind late loans are, where a status gives only a band such as 31 to 120 days."""

from collections.abc import Mapping

import polars as pl

from lendfolio.reading.cells import Cells
from lendfolio.reading.sheet import key


def with_bands(loans: pl.DataFrame, statuses: pl.Series, starts: Mapping[str, int], cells: Cells) -> pl.DataFrame:
    bands = {key(status): days for status, days in starts.items()}
    start = cells.converted(statuses, "days_late", lambda text: bands.get(key(text)), pl.Int32).values
    return loans.with_columns(pl.col("days_late").fill_null(start))
