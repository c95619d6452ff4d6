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
    # Of a model trained in a workspace.
    settings: NotRequired[dict[str, dict[str, Any]]]  # by section of params.yaml
    data_hash: NotRequired[str]
