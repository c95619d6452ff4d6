from pydantic import Field

from lendfolio.settings.base import Settings


class ModelSettings(Settings):
    """The default model. What is left empty is chosen from the book."""

    clusters: int | None = Field(None, ge=1, le=20)
    experts: int | None = Field(None, ge=1, le=10)
    penalty: float | None = Field(None, gt=0)
    folds: int = Field(5, ge=2, le=20)
    exclude_features: tuple[str, ...] = ()
    seed: int = Field(0, ge=0, lt=2**32)
