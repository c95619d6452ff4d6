from typing import Literal

from pydantic import Field

from lendfolio.checked import Settings

Device = Literal["cpu", "cuda"]


class ModelSettings(Settings):
    """The default model. What is left empty is chosen from the book."""

    clusters: int | None = Field(default=None, ge=1, le=20)
    experts: int | None = Field(default=None, ge=1, le=10)
    penalty: float | None = Field(default=None, gt=0)
    folds: int = Field(default=5, ge=2, le=20)
    exclude_features: tuple[str, ...] = ()
    confirmed_features: tuple[str, ...] = ()
    seed: int = Field(default=0, ge=0, lt=2**32)
    hidden_units: int | None = Field(default=None, ge=0, le=64, multiple_of=2)
    device: Device = "cpu"
