"""Running expectations in Great Expectations. Importing it takes seconds."""

import warnings
from collections.abc import Sequence
from datetime import date, datetime, time
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import great_expectations as gx
import pandas as pd
import polars as pl
from great_expectations.data_context.types import base
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation import (
    ColumnMapExpectation,
    ColumnPairMapExpectation,
    MulticolumnMapExpectation,
)
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from lendfolio.errors import InputError, SettingsError
from lendfolio.validation.results import CheckResult, Effect
from lendfolio.validation.suites import Expectation, Suite

COLUMN_KEYS = ("column", "column_A", "column_B")
ROW_BY_ROW = (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation)
EXAMPLES = 3
NANOSECOND_RANGE = (date(1678, 1, 1), date(2262, 1, 1))
ROWS = {"result_format": "COMPLETE", "return_unexpected_index_query": False}


class Outcome(NamedTuple):
    result: CheckResult
    refused: pl.Series  # the positions of the rows to quarantine


def validated(
    table: pl.DataFrame, suite: Suite, expectations: Sequence[Expectation], stage: str, store: Path | None
) -> list[Outcome]:
    """An outcome for each expectation, in order. `stage` tells the stored results of one suite apart."""
    context, data = _context(store), {"dataframe": _for_pandas(table)}
    source = context.data_sources.add_pandas(suite.name).add_dataframe_asset(stage)
    whole = source.add_batch_definition_whole_dataframe("whole")
    with warnings.catch_warnings(action="ignore"):
        built = [_built(saved, at, suite, table.schema) for at, saved in enumerate(expectations)]
        definition = gx.ValidationDefinition(
            name=suite.name, data=whole, suite=context.suites.add(gx.ExpectationSuite(suite.name, built))
        )
        try:
            found = context.validation_definitions.add(definition).run(batch_parameters=data)
        except GreatExpectationsError as error:
            raise SettingsError(f"{suite.file} cannot be run ({_brief(error)}). Mend your expectations.") from None

        outcomes = []
        for outcome in sorted(found.results, key=lambda it: it.expectation_config.meta["position"]):
            at = outcome.expectation_config.meta["position"]
            result, rows = _result(expectations[at], outcome, suite, isinstance(built[at], ROW_BY_ROW)), []
            if not result["passed"] and result["effect"] == "quarantine":  # listing rows costs more than the check
                rows = whole.get_batch(data).validate(built[at], result_format=ROWS).result["unexpected_index_list"]
            outcomes.append(Outcome(result, pl.Series(rows, dtype=pl.UInt32)))
    return outcomes


def _context(store: Path | None) -> Any:
    """Not the project's own, which would write each data source into its settings while other stages read them."""
    defaults = base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False)
    if store:
        backend = {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(store.resolve())}
        defaults.stores[defaults.validation_results_store_name]["store_backend"] = backend
    quiet = base.ProgressBarsConfig(globally=False)
    config = base.DataContextConfig(store_backend_defaults=defaults, progress_bars=quiet, analytics_enabled=False)
    return gx.get_context(project_config=config, mode="ephemeral")


def _for_pandas(table: pl.DataFrame) -> pd.DataFrame:
    """Great Expectations checks numbers and dates of any other type cell by cell, in Python."""
    dates = pl.selectors.temporal().cast(pl.Date).clip(*NANOSECOND_RANGE).cast(pl.Datetime("ns"))
    return table.with_columns(dates, pl.selectors.integer().cast(pl.Int64)).to_pandas()


def _built(saved: Expectation, at: int, suite: Suite, columns: pl.Schema) -> Any:
    name, meta = f"{suite.file}: “{_description(saved)}”", saved.get("meta") or {}
    if meta.get("on_failure", "stop") not in ("stop", "quarantine"):
        raise SettingsError(f"{name} has on_failure {meta['on_failure']!r}. Write stop or quarantine.")
    try:
        expectation = ExpectationConfiguration(**saved | {"id": None, "meta": meta | {"position": at}}).to_domain_obj()
        if columns.get(getattr(expectation, "column", "")) == pl.Date:
            _days_as_moments(expectation)
    except Exception as error:  # of many kinds, since any part of it may be wrong
        raise SettingsError(f"{name} is no valid expectation ({_brief(error)}). Mend or remove it.") from None
    for column in _columns(saved):
        if column not in columns and saved["type"] != "expect_column_to_exist":
            near = "".join(f" Did you mean {it}?" for it in get_close_matches(column, columns, 1))
            raise InputError(
                f"{name} needs the column {column}, which these {suite.name} lack.{near} "
                "Add it to the file, or mend the expectation; `lendfolio inspect --json` lists the columns."
            )
    return expectation


def _days_as_moments(expectation: Any) -> None:
    """Pandas will not order a day among its dates, and finds it equal to none of them."""
    for bound in ("min_value", "max_value"):
        if type(day := getattr(expectation, bound, None)) is date:
            setattr(expectation, bound, datetime.combine(day, time()))
    if days := getattr(expectation, "value_set", None):
        expectation.value_set = list(pd.to_datetime(list(days)).to_pydatetime())


def _result(saved: Expectation, outcome: Any, suite: Suite, is_row_by_row: bool) -> CheckResult:
    if cause := _exception(outcome.exception_info):
        raise SettingsError(f"{suite.file}: “{_description(saved)}” cannot be checked ({cause}). Mend or remove it.")
    figures = outcome.result
    rows = figures.get("unexpected_count") if is_row_by_row else None
    examples = figures.get("partial_unexpected_list") or [figures.get("observed_value")]
    return {
        "description": _description(saved),
        "own": True,
        "columns": _columns(saved),
        "passed": bool(outcome.success),
        "effect": _effect(saved, rows is not None),
        "rows": None if rows is None else int(rows),
        "found": ", ".join(list(dict.fromkeys(filter(None, map(_shown, examples))))[:EXAMPLES]),
    }


def _effect(saved: Expectation, names_rows: bool) -> Effect:
    if (saved.get("meta") or {}).get("on_failure") == "stop":
        return "stop"
    if saved.get("severity") in ("warning", "info"):
        return "note"
    return "quarantine" if names_rows else "stop"


def _exception(info: dict[str, Any]) -> str | None:
    """It is given for the whole expectation, or for each metric that failed."""
    reports = [info] if "raised_exception" in info else info.values()
    return next((_brief(it["exception_message"]) for it in reports if it["raised_exception"]), None)


def _columns(saved: Expectation) -> list[str]:
    kwargs = saved["kwargs"]
    several = [] if saved["type"].startswith("expect_table_") else kwargs.get("column_list", [])
    return [*(kwargs[key] for key in COLUMN_KEYS if key in kwargs), *several]


def _description(saved: Expectation) -> str:
    arguments = ", ".join(f"{key}={value}" for key, value in saved["kwargs"].items())
    return str(saved.get("description") or f"{saved['type']}({arguments})")


def _shown(value: Any) -> str:
    if isinstance(value, dict | tuple | list):  # of several columns
        return _brief(" and ".join(map(_shown, value.values() if isinstance(value, dict) else value)))
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.8g}"
    return "" if value is None or value is pd.NaT else _brief(value).removesuffix(" 00:00:00").removesuffix("T00:00:00")


def _brief(value: object) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= 200 else f"{text[:200]}…"
