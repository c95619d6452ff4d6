"""Conditions on loans that users write, in the syntax of SQL's WHERE.

A condition is parsed, and only the parts on an allow-list become polars expressions, so it sees nothing but the table.
sqlglot is slow to import, and is loaded only once there is a condition.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import polars as pl

from lendfolio.errors import SettingsError
from lendfolio.loans.selection.values import ConditionError

__all__ = ["matching", "names_in"]


def matching(
    loans: pl.DataFrame, condition: str, setting: str, known: Mapping[str, Iterable[str]] | None = None
) -> pl.Series:
    """Which rows meet a condition such as `grade IN ('A', 'B') AND debt_to_income < 0.3`. A missing value does not.

    `known` gives, by column, categories that the condition may name although no row has them.
    """
    from lendfolio.loans.selection.syntax import parse
    from lendfolio.loans.selection.translation import Translator

    with _refusing(setting):
        tree = parse(condition)
        if loans.is_empty():
            return pl.Series("matches", [], pl.Boolean)
        meets = Translator(loans, known or {}).condition(tree)
        return loans.with_columns(matches=meets.fill_null(False))["matches"]


def names_in(condition: str, setting: str) -> list[str]:
    """The words of a condition that may be columns."""
    from lendfolio.loans.selection.syntax import names, parse

    with _refusing(setting):
        return names(parse(condition))


@contextmanager
def _refusing(setting: str) -> Iterator[None]:
    try:
        yield
    except ConditionError as error:
        raise SettingsError(f"{setting}: {error}") from None
    except RecursionError:
        raise SettingsError(f"{setting} is nested too deeply. Write it with fewer brackets and steps.") from None
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0].rstrip(".:")
        raise SettingsError(f"{setting} cannot be applied: {cause}. Correct or remove that part.") from None
