"""A suite, applied to one input."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from lendfolio.validation.results import CheckResult
from lendfolio.validation.rules import Rule
from lendfolio.validation.suites import RULES_OF, Suite, as_expectation

FAULTS = pl.Schema({"at": pl.UInt32, "reason": pl.String})  # the position of each bad row, and all that it breaks


@dataclass
class Checks:
    """With a `store` for its results, Great Expectations checks everything. Without, only the user's expectations."""

    suite: Suite = field(default_factory=lambda: Suite("loans"))
    store: Path | None = None
    results: list[CheckResult] = field(default_factory=list)

    def broken_rules(self, table: pl.DataFrame, rules: Sequence[Rule]) -> pl.DataFrame:
        """`FAULTS`, by those of the rules whose columns the table has."""
        rules = [rule for rule in rules if rule.columns <= set(table.columns)]
        if table.is_empty():
            return FAULTS.to_frame()
        rows = self._in_great_expectations(table, rules) if self.store else {}
        masks = table.lazy().select(rule.broken.alias(rule.reason) for rule in rules if rule.reason not in rows)
        rows |= {mask.name: mask.arg_true() for mask in masks.collect(engine="streaming")}
        return _faults([(rule.reason, rows[rule.reason]) for rule in rules])

    def broken_expectations(self, table: pl.DataFrame) -> pl.DataFrame:
        """`FAULTS`, by the user's own expectations. One that is to stop the run only says so in `results`."""
        own = [it for it in self.suite.own if table.height or it["type"].startswith("expect_table_")]
        if not own:
            return FAULTS.to_frame()

        from lendfolio.validation.expectations import validated

        outcomes = validated(table, self.suite, own, "kept", self.store)
        self.results += [result for result, _ in outcomes]
        return _faults([(f"it fails your expectation: {result['description']}", rows) for result, rows in outcomes])

    def _in_great_expectations(self, table: pl.DataFrame, rules: Sequence[Rule]) -> dict[str, pl.Series]:
        from lendfolio.validation.expectations import validated

        saved = {rule.reason for rule in RULES_OF[self.suite.name]}
        rules = [rule for rule in rules if rule.reason in saved]
        needed = table[sorted({name for rule in rules for name in rule.columns})]
        outcomes = validated(needed, self.suite, [as_expectation(rule) for rule in rules], "read", self.store)
        for rule, (result, _) in zip(rules, outcomes, strict=True):
            self.results.append(result | {"description": rule.reason, "own": False, "columns": sorted(rule.columns)})
        return {rule.reason: rows for rule, (_, rows) in zip(rules, outcomes, strict=True)}


def _faults(found: Sequence[tuple[str, pl.Series]]) -> pl.DataFrame:
    each = (rows.cast(pl.UInt32).to_frame("at").with_columns(reason=pl.lit(reason)) for reason, rows in found)
    faults = pl.concat([FAULTS.to_frame(), *each])
    return faults.group_by("at", maintain_order=True).agg(pl.col("reason").str.join("; "))
