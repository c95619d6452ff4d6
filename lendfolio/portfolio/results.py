"""The figures that come with a list of orders."""

from typing import TypedDict

from lendfolio.settings.portfolio import RiskModelName

RETURNS = ("return", "expected shortfall")  # the measures that are rates of return


class Optimality(TypedDict):
    measure: str
    value: float
    bound: float  # the best that any allowed choice could do
    gap: float  # in points for a return, which may be near zero, and otherwise a share of the value


class RiskParts(TypedDict):
    """Their squares add up to the risk's."""

    luck: float  # which loans happen to default or repay early: more loans reduce it
    economy: float  # which moves all defaults together
    model: float  # that the hazards are wrong


class PortfolioSummary(TypedDict):
    objective: str
    target_return: float | None
    target_irr: float | None
    max_risk: float | None
    risk_model: RiskModelName  # the one that was used

    budget: float
    placed: float  # by earlier orders
    received: float
    held: float
    cash: float

    orders: int
    invested: float
    cash_left: float
    cash_left_reason: str | None

    # All None without orders.
    expected_return: float | None
    risk: float | None
    risk_parts: RiskParts | None
    sharpe: float | None
    irr: float | None
    account_risk: float | None  # with what is held
    optimality: Optimality | None

    listings: int
    left_out: dict[str, int]  # by cause
    full_groups: list[str]
    cautions: list[str]


class Tail(TypedDict):
    return_below: float  # the value at risk, as a return
    mean_return: float  # the expected shortfall
    mean_profit: float


class Histogram(TypedDict):
    edges: list[float]
    shares: list[float]


class Scenario(TypedDict):
    expected_return: float
    irr: float
    profit: float
    default_rate: float
    risk: float
    chance_of_loss: float
    worst_5_percent: Tail
    cash_by_month: list[float]
    histogram: Histogram


class Outlook(TypedDict):
    """The scenarios are None without orders."""

    invested: float
    correlation: float
    counts_model_error: bool
    expected: Scenario | None
    recession: Scenario | None
