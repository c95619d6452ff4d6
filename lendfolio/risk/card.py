"""The model card: what the model learnt from, how well it does, and what is inside it."""

from typing import Literal, TypedDict


class CalibrationGroup(TypedDict):
    group: str
    loans: int
    defaults: float  # a late loan counts by its chance
    expected: float  # the default rate so far, as the model has it
    observed: float
    jeffreys: float  # a small p-value means that risk was understated


class Calibration(TypedDict):
    overall: list[CalibrationGroup]
    risk_fifth: list[CalibrationGroup]
    grade: list[CalibrationGroup]
    vintage: list[CalibrationGroup]


class Roc(TypedDict):
    """The shares of good and of defaulted loans above each threshold."""

    good: list[float]
    bad: list[float]


class Trial(TypedDict):
    experts: int
    penalty: float
    log_loss: float


# The figures of a fit to the earlier loans, on those issued `from` a later date.
Validation = TypedDict(
    "Validation",
    {
        "experts": int,
        "penalty": float,
        "hidden_units": int,
        "tried": list[Trial],
        "from": str,
        "loans": int,
        "auc": float,
        "auc_error": float,
        "rate_auc": float,  # of the interest rate alone
        "ks": float,
        "brier": float,
        "log_loss": float,
        "observed": float,
        "expected": float,
        "roc": Roc,
        "calibration": list[CalibrationGroup],
    },
)
# Mean returns of the loans issued before, and `from`, the month that best divides them.
Eras = TypedDict("Eras", {"from": str, "before": float, "after": float})
ClusterProfile = TypedDict(
    "ClusterProfile", {"cluster": int, "share": float, "traits": list[str], "pd": float, "return": float}
)


class ExpertProfile(TypedDict):
    expert: int
    share: float
    pd: float
    default_month: float
    repayment_month: float
    traits: list[str]


class Effect(TypedDict):
    """A feature's factor on lifetime PD across its values, against the reference loan's."""

    feature: str
    label: str
    measure: Literal["pd", "hazard"]  # what the factors multiply: release 0.1.0 wrote them for the default hazard
    importance: float
    values: list[str]
    factors: list[float]


class ModelCard(TypedDict):
    simulated: bool
    loans: int
    statuses: dict[str, int]
    first_issue: str
    last_issue: str
    snapshot_date: str
    features: list[str]
    left_out: dict[str, str]  # each with the reason
    validation: Validation
    calibration: Calibration  # out of fold
    eras: Eras | None
    clusters: list[ClusterProfile]
    experts: list[ExpertProfile]
    effects: list[Effect]
