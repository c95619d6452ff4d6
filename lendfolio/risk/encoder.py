"""From a table of loans to the numbers that the experts weigh."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from lendfolio.errors import InputError, ModelError
from lendfolio.loans.sampling import evenly_spaced
from lendfolio.risk import inputs

SAMPLE = 50_000
QUANTILES = 64
BENDS = (-1.0, 0.0, 1.0)  # in standard deviations
MIN_LOANS_IN_LEVEL = 10
MAX_LEVELS = 64
MANY_LEVELS = 20  # a category with more, such as the state, has many chances to fit noise


class Column(NamedTuple):
    feature: str
    kind: Literal["slope", "bend", "missing", "level", "cliff", "cluster", "constant"]


@dataclass(frozen=True)
class Number:
    """A number becomes its normal score in the history, so that outliers and units do not matter."""

    values: list[float]
    scores: list[float]
    bends: list[float]
    may_be_missing: bool

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        known = np.sort(column.drop_nulls().to_numpy().astype(float))
        values = np.unique(known[np.linspace(0.005 * known.size, 0.995 * (known.size - 1), QUANTILES).astype(int)])
        rank = (np.searchsorted(known, values) + np.searchsorted(known, values, "right")) / (2 * known.size)
        scores = ndtri(np.clip(rank, 0.005, 0.995))
        scores -= np.interp(known, values, scores).mean()
        bends = [bend for bend in BENDS if values.size > 2 and scores[0] + 0.2 < bend < scores[-1] - 0.2]
        return cls(values.tolist(), scores.tolist(), bends, column.null_count() >= MIN_LOANS_IN_LEVEL)

    def score(self, column: pl.Series) -> np.ndarray:
        """NaN where the value is missing."""
        values = column.cast(pl.Float64).to_numpy()
        return np.where(np.isnan(values), np.nan, np.interp(values, self.values, self.scores)).astype(np.float32)

    def curves(self, score: np.ndarray) -> np.ndarray:
        """The slope, the bends and, if it was learnt, the indicator of a blank: each × loans."""
        missing = np.isnan(score)
        slope = np.where(missing, 0, score)
        # Each bend opens away from the middle, so that a typical loan sits where all of them are zero.
        bends = [np.maximum(bend - slope if bend < 0 else slope - bend, 0) for bend in self.bends]
        return np.array([slope, *bends, *[missing] * self.may_be_missing], np.float32)


@dataclass(frozen=True)
class Encoder:
    """Numbers as piecewise-linear curves over their normal scores, and categories as indicators.

    A category too rare to have been learnt, and a number missing where it never was, count as an average loan's.
    """

    numbers: dict[str, Number]
    levels: dict[str, list[str]]
    left_out: dict[str, str]
    directions: dict[str, int]  # of the numbers that risk may follow only one way
    least_income: float = inputs.LEAST_INCOME

    @classmethod
    def fit(
        cls, book: pl.DataFrame, in_listings: Collection[str] | None = None, excluded: Collection[str] = ()
    ) -> Self:
        names, left_out = inputs.choose_columns(book, in_listings, excluded)
        table = inputs.with_derived(evenly_spaced(book, SAMPLE), names)
        if "sub_grade_rank" in table and table["sub_grade_rank"].null_count() == table["sub_grade"].null_count():
            table = table.drop("sub_grade", "grade", strict=False)
        numbers, levels = {}, {}
        for column in table:
            if column.dtype == pl.String:
                counts = column.drop_nulls().rename("level").value_counts().sort("count", "level", descending=True)
                common = counts.filter(pl.col("count") >= MIN_LOANS_IN_LEVEL)["level"].head(MAX_LEVELS)
                if common.len() and column.n_unique() > 1:
                    levels[column.name] = common.to_list()
                    continue
            elif column.count() >= MIN_LOANS_IN_LEVEL:
                number = Number.of(column)
                if len(number.values) > 1 or number.may_be_missing:
                    numbers[column.name] = number
                    continue
            if column.name in names:
                left_out[column.name] = "it hardly varies, or is nearly empty"
        if not numbers:
            raise ModelError("No numeric feature varies between the loans. Check the book's columns with `inspect`.")
        known = inputs.DIRECTIONS | inputs.CARRIERS
        return cls(numbers, levels, left_out, {name: known[name] for name in numbers if name in known})

    @cached_property
    def required(self) -> list[str]:
        """The standard columns that scoring needs."""
        return list(dict.fromkeys(source for name in self.features for source in inputs.sources(name)))

    @property
    def features(self) -> list[str]:
        return [*self.numbers, *self.levels]

    @cached_property
    def columns(self) -> list[Column]:
        """What each column of `transform` stands for. The slopes come first."""
        columns = [Column(name, "slope") for name in self.numbers]
        for name, number in self.numbers.items():
            columns += [Column(name, "bend")] * len(number.bends)
            if number.may_be_missing:
                columns.append(Column(name, "missing"))
        return columns + [Column(name, "level") for name, levels in self.levels.items() for _ in levels]

    @cached_property
    def rows(self) -> dict[str, list[int]]:
        """Where each feature lies in `transform`."""
        rows: dict[str, list[int]] = {name: [] for name in self.features}
        for row, column in enumerate(self.columns):
            rows[column.feature].append(row)
        return rows

    @cached_property
    def dependants(self) -> dict[str, list[str]]:
        """For each required column, the features that change with it."""
        sources = {name: inputs.sources(name) for name in self.features}
        return {column: [name for name in self.features if column in sources[name]] for column in self.required}

    def table(self, loans: pl.DataFrame) -> pl.DataFrame:
        """The features in their own units."""
        if absent := [name for name in self.required if name not in loans]:
            raise InputError(
                f"The model relies on columns that these loans lack: {', '.join(absent)}. "
                "Add them, or put the file in data/raw/listings and run the pipeline to train without them."
            )
        return inputs.with_derived(loans, self.required, self.least_income)

    def transform(self, table: pl.DataFrame) -> np.ndarray:
        """Columns × loans, from `table`."""
        design = np.zeros((len(self.columns), table.height), np.float32)
        for name, rows in self.rows.items():
            design[rows] = self.encode(name, table[name])
        return design

    def encode(self, name: str, values: pl.Series) -> np.ndarray:
        """One feature's rows of `transform`."""
        if number := self.numbers.get(name):
            return number.curves(number.score(values))
        level = values.cast(pl.Enum(self.levels[name]), strict=False).to_physical()
        indicators = np.zeros((len(self.levels[name]), len(values)), np.float32)
        indicators[level.drop_nulls().to_numpy().astype(int), level.is_not_null().arg_true().to_numpy()] = 1
        return indicators

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        numbers = {name: Number(**number) for name, number in state["numbers"].items()}
        return cls(numbers, state["levels"], state["left_out"], state["directions"], state["least_income"])
