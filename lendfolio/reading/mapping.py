"""A mapping says what a lender's columns mean. The built-in platforms are mappings too, in `platforms/`."""

import re
from collections.abc import Collection, Iterator
from datetime import date
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import polars as pl
import yaml
from pydantic import BeforeValidator, Field, PrivateAttr, ValidationError, model_validator

from lendfolio.checked import Settings, faults_of
from lendfolio.errors import InputError, SettingsError
from lendfolio.loans.features import FEATURES
from lendfolio.loans.protected import SOURCE_OF_INCOME, protected_attribute
from lendfolio.loans.schema import EXTRA_PREFIX, OFFER, OUTCOMES, TERMS
from lendfolio.reading.allow_list import protection, refusal, refusal_of_extra
from lendfolio.reading.cells import holds_numbers
from lendfolio.reading.outcome_names import STATED_INSTALLMENTS
from lendfolio.reading.sheet import Sheet, key, quoted
from lendfolio.settings.data import DateOrder, DecimalMark

PLATFORMS = Path(__file__).with_name("platforms")
BUILT_IN = ("lending_club", "lending_club_listings", "lending_club_api", "prosper")
STANDARD = pl.Schema({**TERMS, **OUTCOMES, **OFFER})
# Read in order to work out standard columns, and then dropped.
WORKING = pl.Schema({"closed_date": pl.Date, "first_credit_date": pl.Date, "activity_date": pl.Date})
FEATURE_TYPES = {name: pl.String() if unit == "category" else pl.Float64() for name, (_, unit) in FEATURES.items()}
FIELDS = pl.Schema({**STANDARD, **WORKING} | {name: kind for name, kind in FEATURE_TYPES.items() if name not in TERMS})
REQUIRED = {
    "book": ("issue_date", "amount", "term_months", "interest_rate", "status"),
    "listings": ("amount", "term_months", "interest_rate"),
}
AFTER_LISTING = {"status", "closed_date", "snapshot_date", *OUTCOMES} - {"listed_date"}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Source(Settings):
    """A column and how to read it. Its name alone will do where nothing else is needed."""

    column: str
    unit: Literal["percent", "fraction", "months", "years"] | None = None
    times: float = 1
    plus: Names = ()
    minus: Names = ()
    at_least: float | None = None
    values: dict[str, str] = Field(default_factory=dict)
    prefix: str = ""
    date_format: str | None = None  # as for strptime
    days_since: date | None = None
    unless: dict[str, Names] = Field(default_factory=dict)  # not for rows where a column holds one of these values
    zero_needs: str | None = None  # a 0 is blank, except where this column is above 0

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that make up the value."""
        return (self.column, *self.plus, *self.minus)

    @property
    def conditions(self) -> tuple[str, ...]:
        """The columns that decide whether it counts."""
        return (*self.unless, *filter(None, [self.zero_needs]))


class Assumptions(Settings):
    """What stands in for figures that a book lacks."""

    recovery_rate: float | None = Field(default=None, ge=0, le=1)
    months_to_charge_off: int = Field(default=5, ge=0, le=24)
    share_repaid_early: float = Field(default=0.5, ge=0, le=1)
    share_of_term_before_default: float | None = Field(default=None, ge=0, le=1)


class Mapping(Settings):
    version: int = Field(default=1, ge=1, le=1)
    platform: str = "your mapping"
    kind: Literal["book", "listings"] = "book"
    columns: dict[str, Annotated[tuple[Source, ...], BeforeValidator(_listed)]] = Field(default={})
    statuses: dict[Literal["listed", "current", "late", "repaid", "defaulted", "never_funded"], Names] = Field(
        default={}
    )
    days_late: dict[str, int] = Field(default={})
    features: dict[str, Literal["number", "category"]] = Field(default={})
    confirmed_features: Names = ()
    assume: Assumptions = Assumptions()
    date_order: DateOrder | None = None
    usual_date_order: DateOrder | None = None  # for when the file does not show it
    decimal_mark: DecimalMark | None = None
    optional_columns: bool = False
    repeats_differ_in: Names = ()
    _written: dict[str, Any] = PrivateAttr(default_factory=dict)

    @classmethod
    def of(cls, written: dict[str, Any]) -> Self:
        mapping = cls.model_validate(_extended(written))
        mapping._written = written
        return mapping

    @property
    def written(self) -> dict[str, Any]:
        """The keys as a file would hold them, without what they inherit."""
        return self._written

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if faults := [*self._faults_of_columns(), *self._faults_of_lists(), *self._faults_of_features()]:
            raise ValueError(". ".join(dict.fromkeys(faults)))
        return self

    def _faults_of_columns(self) -> Iterator[str]:
        for name, sources in self.columns.items():
            if name not in FIELDS:
                close = get_close_matches(name, list(FIELDS), 1)
                hint = f"Did you mean {close[0]}? " if close else ""
                yield f"{quoted(name)} is not a standard column. {hint}Your own go under `features`"
                continue
            kind = kind_of(name)
            units = {"share": ("percent", "fraction"), "duration": ("months", "years")}.get(kind, ())
            for source in sources:
                if source.unit not in (None, *units):
                    yield f"{name} takes {' or '.join(units) or 'no unit'}. To scale it, use `times`"
                if (source.date_format or source.days_since) and kind != "date":
                    yield f"{name} is no date, so it takes neither `date_format` nor `days_since`"
                elif source.date_format and source.days_since:
                    yield f"{name} has both `date_format` and `days_since`. Keep the one that fits"
                if source.zero_needs and kind in ("date", "category"):
                    yield f"{name} is no number, so it takes no `zero_needs`"
            if sources and all(source.unless for source in sources):
                yield f"{name} needs one more source, without `unless`, for the other rows"
        if missing := [name for name in REQUIRED[self.kind] if not self.columns.get(name)]:
            hint = "" if self.columns else f", or `extends` must name one of {', '.join(BUILT_IN)} or standard"
            yield f"`columns` must name {', '.join(missing)}{hint}"

    def _faults_of_lists(self) -> Iterator[str]:
        spellings = [key(text) for texts in self.statuses.values() for text in set(map(str.lower, texts))]
        if len(spellings) != len(set(spellings)):
            yield "one of the file's statuses is listed twice. Give each one meaning"
        if len({extra_name(column) for column in self.features}) < len(self.features):
            yield "two features have the same name"

    def _faults_of_features(self) -> Iterator[str]:
        def keys_of(fields: Collection[str]) -> set[str]:
            return {key(name) for field in fields for source in self.columns.get(field, ()) for name in source.names}

        outcomes = keys_of(AFTER_LISTING) - keys_of(["amount"])
        confirmed, terms = set(map(key, self.confirmed_features)), keys_of(REQUIRED["listings"])

        def why_not(column: str) -> str | None:
            return refusal(column, key(column) in outcomes, key(column) in confirmed | terms)

        refused = {column: why_not(column) or protection(extra_name(column)) for column in self.features}
        for field in ("amount", "first_credit_date", *FEATURES):
            for source in self.columns.get(field, ()):
                for column in (*source.names, *source.conditions):
                    is_added = field == "annual_income" and column in source.plus
                    if is_added and protected_attribute(column) == SOURCE_OF_INCOME:
                        continue
                    # A stated installment only checks the terms: the model gets the one that they imply.
                    is_term = key(column) in terms | (STATED_INSTALLMENTS if field == "installment" else set())
                    refused[column] = refused.get(column) or (protection(column) if is_term else why_not(column))
        return (f"{quoted(column)} cannot be a feature: {why}" for column, why in refused.items() if why)

    def sources(self, sheet: Sheet) -> dict[str, list[Source]]:
        """For each standard column and extra feature that the sheet has, the columns to take it from."""
        wanted = self.columns | {extra_name(column): (Source(column=column),) for column in self.features}
        found = {
            name: [source for source in sources if key(source.column) in sheet.names]
            for name, sources in wanted.items()
        }
        return {name: sources for name, sources in found.items() if not all(source.unless for source in sources)}

    def lacking(self, sheet: Sheet, fields: Collection[str]) -> list[str]:
        """The columns that the sheet would need to give these fields."""
        found = self.sources(sheet)
        lacking = [self.columns[name] for name in fields if name not in found]
        return [next(source.column for source in sources if not source.unless) for sources in lacking]

    @property
    def keys(self) -> set[str]:
        sources = [source for alternatives in self.columns.values() for source in alternatives]
        return {key(name) for source in sources for name in source.names} | set(map(key, self.features))


def kind_of(name: str) -> str:
    if name in ("term_months", "employment_years", "credit_history_months"):
        return "duration"
    if name in FEATURES and FEATURES[name].unit == "share":
        return "share"
    return "date" if FIELDS[name] == pl.Date else "category" if FIELDS[name] == pl.String else "number"


def extra_name(column: str) -> str:
    return EXTRA_PREFIX + re.sub(r"[\W_]+", "_", column.lower()).strip("_").removeprefix(EXTRA_PREFIX)


class _TextLoader(yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader):  # type: ignore[misc]
    """Every scalar is text, so that a status of `No` or `01` stays as written, and a repeated key is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [str(name.value) for name, _ in node.value]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise yaml.YAMLError(f"{quoted(repeated[0])} is given twice")
        return super().construct_mapping(node, deep)


def _read(path: Path) -> dict[str, Any]:
    content = yaml.load(path.read_bytes(), _TextLoader)
    if not isinstance(content, dict):
        raise yaml.YAMLError("it holds no `columns`")
    return {name: value for name, value in content.items() if value != ""}


@cache
def _built_in_keys(name: str) -> dict[str, Any]:
    if name == "standard":
        return {"platform": "standard columns", "columns": {name: name for name in FIELDS}, "optional_columns": True}
    return _read(PLATFORMS / f"{name}.yaml")


def _extended(written: dict[str, Any]) -> dict[str, Any]:
    content = dict(written)
    if base := content.pop("extends", None):
        if base not in (names := (*BUILT_IN, "standard")):
            raise yaml.YAMLError(f"`extends` takes one of {', '.join(names)}")
        for name, inherited in _extended(_built_in_keys(base)).items():
            own = content.setdefault(name, inherited)
            content[name] = inherited | own if isinstance(own, dict) and isinstance(inherited, dict) else own
    if isinstance(content.get("columns"), dict):
        content["columns"] = {name: source for name, source in content["columns"].items() if source}
    return content


def load_mapping(path: Path) -> Mapping:
    try:
        return Mapping.of(_read(path))
    except ValidationError as error:
        cause = " ".join(faults_of(error, Mapping))
    except (OSError, yaml.YAMLError) as error:
        cause = f"{' '.join(str(error).split())}."
    raise SettingsError(f"The mapping {path.name} cannot be used: {cause} See docs/your-data.md.")


@cache
def platform_mapping(name: str) -> Mapping:
    """What `extends` means by this name."""
    return Mapping.of({"extends": name})


def built_in() -> tuple[Mapping, ...]:
    return tuple(map(platform_mapping, BUILT_IN))


@cache
def book_of(name: str) -> str:
    """The built-in mapping of a book from which a built-in mapping descends."""
    base = _built_in_keys(name).get("extends")
    return book_of(base) if base else name


def standard(sheet: Sheet | None = None) -> Mapping:
    """Lendfolio's own columns, as `inspect` writes them. An `extra_` column is a number if it holds nothing else."""
    names = sheet.names if sheet else {}
    extras = {column: name for column, name in names.items() if name.lower().startswith(EXTRA_PREFIX)}
    features = dict.fromkeys(extras.values(), "number")
    refused = {name: refusal_of_extra(name) or protection(extra_name(name)) for name in features}
    if sheet and (faults := [f"{quoted(name)} cannot be a feature: {why}." for name, why in refused.items() if why]):
        raise InputError(f"{sheet.name}: {' '.join(faults)} Remove the column, or the `extra_` from its name.")
    for batch in sheet.batches(extras) if sheet and extras else ():
        features |= {name: "category" for column, name in extras.items() if not holds_numbers(batch.cells[column])}
    written: dict[str, Any] = {"extends": "standard"} | ({} if "status" in names else {"kind": "listings"})
    return Mapping.of(written | ({"features": features, "confirmed_features": list(features)} if features else {}))
