from datetime import date
from typing import Annotated

from pydantic import Field

from lendfolio.checked import Settings

Chance = Annotated[float, Field(ge=0, le=1)]


class HistorySettings(Settings):
    """Which loans the model learns from, and how their outcomes are counted."""

    as_of: date | None = None
    issued_from: date | None = None
    issued_until: date | None = None
    where: str | None = None
    charge_off_lag: int = Field(default=5, ge=1, le=24)
    late_default_chance: tuple[Chance, ...] = Field(default=(0.35, 0.65, 0.8, 0.9, 0.95), min_length=1)
    service_fee: float = Field(default=0.01, ge=0, le=0.2)
    fee_free_payoff_months: int = Field(default=0, ge=0)
