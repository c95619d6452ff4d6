"""A bundle's card: its default model's, with the valuation's figures and where it came from."""

from typing import Any, NotRequired, TypedDict

from lendfolio.risk.card import ModelCard


class SourceProfile(TypedDict):
    source: str
    bandwidth: float
    correlation: float
    weight: float
    x: list[float]
    curve: list[float]


class ValuationProfile(TypedDict):
    fusion: str
    sources: list[SourceProfile]
    service_fee: float
    recovery_rate: float


class Card(ModelCard):
    valuation: ValuationProfile
    correction: str | None  # for a book that was filtered
    # Of a model trained in a workspace.
    settings: NotRequired[dict[str, dict[str, Any]]]  # by section of params.yaml
    data_hash: NotRequired[str]


def have_same_loans(first: Card, second: Card) -> bool:
    """The book's outline counts as well as its hash, since a later release may read the same files into other bytes."""
    outline = ("statuses", "first_issue", "last_issue", "snapshot_date")
    return first["data_hash"] == second["data_hash"] or all(first.get(key) == second.get(key) for key in outline)
