from typing import Literal

from pydantic import Field

from lendfolio.checked import Settings


class ValuationSettings(Settings):
    fusion: Literal["residual", "fitted", "correlation"] = "residual"
    record_prior_loans: float = Field(default=10, ge=0)
