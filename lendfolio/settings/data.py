from datetime import date
from typing import Literal

from pydantic import Field

from lendfolio.checked import Settings

DateOrder = Literal["day_first", "month_first"]
DecimalMark = Literal["point", "comma"]
RateUnit = Literal["percent", "fraction"]
Anomaly = Literal["vanished_loans", "falling_payments", "odd_installments"]


class DataSettings(Settings):
    """How input files are read. What is left as None is decided from each file."""

    max_quarantined_share: float = Field(default=0.05, ge=0, le=1)
    snapshot_date: date | None = None  # of the newest loan book; listings carry their own
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    rate_unit: RateUnit | None = None
    encoding: str | None = None
    accept: tuple[Anomaly, ...] = ()
