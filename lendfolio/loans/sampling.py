"""Fewer loans, where more would change nothing."""

import math

import polars as pl


def evenly_spaced(loans: pl.DataFrame, most: int) -> pl.DataFrame:
    return loans.gather_every(max(1, math.ceil(loans.height / most)))
