"""A user's own cvxpy constraints on the orders."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl

from lendfolio.errors import SettingsError

# From the money to put into each listing, as a cvxpy expression, and the table of those listings.
Constraints = Callable[[Any, pl.DataFrame], Any]


def on_notes(constraints: Constraints, listings: pl.DataFrame, note: float) -> Callable[[Any], list[Any]]:
    """The same, as the solver takes them."""
    if not callable(constraints):
        raise SettingsError("constraints must be a function, such as `lambda amounts, listings: [amounts <= 50]`.")

    def stated(notes: Any) -> list[Any]:
        import cvxpy as cp

        try:
            given = constraints(note * notes, listings)
        except ValueError as error:
            raise SettingsError(
                f"Your constraints fail: {error}. `amounts` has an entry for each of the {listings.height:,} listings "
                "that may be bought, so take every figure from `listings`."
            ) from error
        given = list(given) if isinstance(given, Iterable) else [given]
        for number, each in enumerate(given, 1):
            if not isinstance(each, cp.Constraint):
                raise SettingsError(f"Constraint {number} is a {type(each).__name__}. Return cvxpy constraints.")
            if not each.is_dcp():
                raise SettingsError(
                    f"Constraint {number} is not convex by cvxpy's rules. For a share or a mean, multiply out: "
                    "`amounts @ x <= limit * cp.sum(amounts)`."
                )
            if not all(_is_finite(constant.value) for constant in each.constants()):
                raise SettingsError(f"Constraint {number} has a blank or infinite figure. Fill it, as with fill_null.")
        return given

    return stated


def _is_finite(value: Any) -> bool:
    from scipy import sparse

    return bool(np.isfinite(value.data if sparse.issparse(value) else value).all())
