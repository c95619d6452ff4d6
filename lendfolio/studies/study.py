"""The result of a study, in a form that can be printed, stored and charted without knowing which study it is."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import polars as pl

from lendfolio.formats import Format

STUDY = Format("study")
KINDS = {str(kind): kind for kind in (pl.String, pl.Float64, pl.Int64, pl.Boolean, pl.Date)}


@dataclass(frozen=True)
class Study:
    """A column named "x ±" is half the width of the 95% interval of x. A figure that does not exist is null."""

    name: Literal["models", "strategies", "backtest"]
    title: str
    notes: list[str]
    tables: dict[str, pl.DataFrame]  # by caption
    formats: dict[str, str]  # a Python format spec for each numeric column

    def __post_init__(self) -> None:
        object.__setattr__(self, "tables", {caption: _plain(table) for caption, table in self.tables.items()})

    def as_text(self, caption: str) -> pl.DataFrame:
        """A table as people read it: formatted, with each margin beside its figure and a dash for what is missing."""
        table = self.tables[caption]

        def cell(row: dict[str, Any], name: str) -> str:
            if row[name] is None:
                return "–"
            margin = "" if row.get(f"{name} ±") is None else f" ±{cell(row, f'{name} ±')}"
            return format(row[name], self.formats.get(name, "")) + margin

        rows, shown = table.to_dicts(), [name for name in table.columns if not name.endswith(" ±")]
        return pl.DataFrame({name: [cell(row, name) for row in rows] for name in shown})

    def as_dict(self) -> dict[str, Any]:
        tables = [
            {
                "caption": caption,
                "columns": [[name, str(kind)] for name, kind in table.schema.items()],
                "rows": table.cast({pl.Date: pl.String}).to_dicts(),
            }
            for caption, table in self.tables.items()
        ]
        return {"format": STUDY.current, **vars(self), "tables": tables}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        stored = STUDY.converted(stored, stored.get("format"), "A saved study")
        tables = {}
        for table in stored["tables"]:
            kinds = {name: KINDS[kind] for name, kind in table["columns"]}
            as_stored = {name: pl.String if kind == pl.Date else kind for name, kind in kinds.items()}
            dates = [name for name, kind in kinds.items() if kind == pl.Date]
            tables[table["caption"]] = pl.DataFrame(table["rows"], as_stored).with_columns(pl.col(dates).str.to_date())
        return cls(stored["name"], stored["title"], stored["notes"], tables, stored["formats"])


def _plain(table: pl.DataFrame) -> pl.DataFrame:
    """With only the kinds of value that JSON has."""
    table = table.cast({pl.selectors.integer(): pl.Int64, pl.selectors.float(): pl.Float64, pl.Null: pl.Float64})
    return table.with_columns(pl.when(pl.col(pl.Float64).is_finite()).then(pl.col(pl.Float64)))
