"""The row rules as a Great Expectations suite."""

import polars as pl

from lendfolio.validation.rules import Rule


def in_great_expectations(loans: pl.DataFrame, rules: list[Rule]) -> list[pl.Series]:
    import great_expectations as gx
    import pandas as pd
    from great_expectations.data_context.types import base
    from great_expectations.expectations import ExpectColumnValuesToBeBetween, ExpectColumnValuesToNotBeNull

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    expectations = [
        ExpectColumnValuesToBeBetween(column=rule.reason, min_value=rule.low, max_value=rule.high)
        if rule.is_bounded
        else ExpectColumnValuesToNotBeNull(column=rule.reason)
        for rule in rules
    ]
    # Great Expectations checks a column of any other type cell by cell, in Python.
    values = loans.lazy().select(rule.value.cast(pl.Float64).alias(rule.reason) for rule in rules).collect()
    table = pd.DataFrame({column.name: column.to_numpy() for column in values}, copy=False)
    batch = context.data_sources.add_pandas("loans").read_dataframe(table)

    def failures(suite: list, result_format: object) -> dict[str, dict]:
        outcome = batch.validate(gx.ExpectationSuite("loans", suite), result_format=result_format)
        return {
            result.expectation_config.kwargs["column"]: result.result
            for result in outcome.results
            if not result.success
        }

    # Listing the rows costs more than the check, so it is asked only of the expectations that failed.
    failed = failures(expectations, "BOOLEAN_ONLY")
    if failed:
        again = [expectation.copy(update={"id": None}) for expectation in expectations if expectation.column in failed]
        failed = failures(again, {"result_format": "COMPLETE", "return_unexpected_index_query": False})
    return [
        pl.Series(failed[rule.reason]["unexpected_index_list"] if rule.reason in failed else [], dtype=pl.UInt32)
        for rule in rules
    ]
