import math
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from lendfolio.checked import Settings

CAPPED_COLUMNS = {"grade_cap": "grade", "term_cap": "term_months", "purpose_cap": "purpose", "state_cap": "state"}
EVERY_OTHER = "*"
AIMED = ("least_risk", "least_shortfall")  # the objectives that have a target
MOST_NOTES = 10_000_000
USUAL_RETURN, USUAL_IRR = 0.06, 0.07

RiskModelName = Literal["correlated", "independent"]


def group_name(value: Any) -> str:
    """One spelling for a group, in a cap or in a table. Loans without a value form a group of their own."""
    return "unknown" if value is None else "_".join(str(value).lower().split()).removesuffix(".0")


def own_setting(column: Any) -> str | None:
    """The setting that caps this column, if it has one."""
    names = (
        name for name, capped in CAPPED_COLUMNS.items() if str(column).lower() in (capped, name.removesuffix("_cap"))
    )
    return next(names, None)


def _fraction(value: Any, whole_allowed: bool) -> float:
    text = str(value).strip()
    percent = text.endswith("%")
    try:
        fraction = float(text[:-1].strip() + "e-2" if percent else text)
    except ValueError:
        raise ValueError(f"{text!r} is not a rate. Write it like 6% or 0.06") from None
    if not math.isfinite(fraction) or abs(fraction) < 1 or (whole_allowed and fraction == 1):
        return fraction
    if percent:
        raise ValueError(f"{text} is too large. Give a rate below 100%")
    raise ValueError(
        f"{text} would mean {fraction:,.0%}. Did you mean {fraction:g}%? Write that, or {fraction / 100:g}"
    )


Rate = Annotated[float, BeforeValidator(lambda value: _fraction(value, whole_allowed=False))]
Share = Annotated[float, Field(ge=0), BeforeValidator(lambda value: _fraction(value, whole_allowed=True))]
Money = Annotated[float, Field(gt=0)]


class PortfolioSettings(Settings):
    """What to aim for, and what may be bought."""

    budget: Money = 15_000  # all the money put into the account, lent or not
    objective: Literal["least_risk", "least_shortfall", "most_return", "best_sharpe"] = "least_risk"
    target_return: Rate = USUAL_RETURN  # None, with no target_irr either, asks for USUAL_IRR
    target_irr: Rate | None = None  # takes the place of target_return
    max_risk: Rate | None = Field(default=None, ge=0)
    risk_free: Rate = 0.025
    note: float = Field(default=25, ge=0.01)
    min_stake: Money | None = None  # one note
    max_per_loan: Money | None = None  # 5% of the budget, and at least the minimum stake
    # Shares of the budget: one for every group, or {group: share} with "*" for every other group.
    grade_cap: dict[str, Share] = Field(default_factory=dict)
    term_cap: dict[str, Share] = Field(default_factory=dict)
    purpose_cap: dict[str, Share] = Field(default_factory=dict)
    state_cap: dict[str, Share] = Field(default_factory=dict)
    caps: dict[str, dict[str, Share]] = Field(default_factory=dict)  # the same for any other column, by its name
    where: str | None = None
    keep_flagged: bool = False
    keep_expired: bool = False
    risk_model: RiskModelName = "correlated"
    default_correlation: Rate = Field(default=0.05, ge=0)

    @property
    def least_notes(self) -> int:
        return max(math.ceil((self.min_stake or 0) / self.note - 1e-9), 1)

    @property
    def smallest_order(self) -> float:
        return self.least_notes * self.note

    @property
    def loan_cap(self) -> float:
        return self.max_per_loan or max(self.budget / 20, self.smallest_order)

    @property
    def group_caps(self) -> dict[str, dict[str, float]]:
        """The caps in force, by the column that they apply to."""
        usual = {column: getattr(self, name) for name, column in CAPPED_COLUMNS.items()}
        return {column: shares for column, shares in (usual | self.caps).items() if shares}

    def without_caps(self, columns: Collection[str]) -> Self:
        lifted: dict[str, Any] = {name: {} for name, column in CAPPED_COLUMNS.items() if column in columns}
        caps = {column: shares for column, shares in self.caps.items() if column not in columns}
        return self.model_copy(update=lifted | {"caps": caps})

    @field_validator(*CAPPED_COLUMNS, mode="before")
    @classmethod
    def _by_group(cls, cap: Any) -> dict[str, Any]:
        if not isinstance(cap, dict):
            return {} if cap is None else {EVERY_OTHER: cap}
        return {group_name(group): share for group, share in cap.items()}

    @field_validator("caps", mode="before")
    @classmethod
    def _by_column(cls, caps: Any) -> dict[str, Any]:
        if not isinstance(caps, dict | None):
            raise ValueError("name the column, as in {home_ownership: 0.5}")
        return {column: cls._by_group(cap) for column, cap in (caps or {}).items()}

    @model_validator(mode="before")
    @classmethod
    def _one_place_for_each_cap(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("caps"), dict):
            return given
        given = {**given, "caps": dict(given["caps"])}
        for column in list(given["caps"]):
            if name := own_setting(column):
                if given.get(name) not in (None, {}):
                    raise ValueError(f"{name} and caps both limit {column}. Keep one of them")
                given[name] = given["caps"].pop(column)
        return given

    @model_validator(mode="before")
    @classmethod
    def _aim_at_irr(cls, given: Any) -> Any:
        """A new workspace leaves both targets null, so that whichever its user sets is the one that counts."""
        if not isinstance(given, dict) or given.get("target_return", USUAL_RETURN) is not None:
            return given
        irr = given.get("target_irr")
        return {**given, "target_return": USUAL_RETURN, "target_irr": USUAL_IRR if irr is None else irr}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.budget / self.note > MOST_NOTES:
            raise ValueError(f"the budget is more than {MOST_NOTES:,} notes. Raise the size of a note")
        if self.loan_cap < (least := self.smallest_order) - 1e-9:
            raise ValueError(f"max_per_loan, {self.loan_cap:g}, is below the smallest order, {least:g}. Raise it")
        if self.objective == "most_return" and self.max_risk is None:
            raise ValueError("the objective most_return needs a limit. Set max_risk")
        if self.objective in ("best_sharpe", "least_shortfall") and self.max_risk is not None:
            raise ValueError(f"the objective {self.objective} takes no max_risk. Unset it, or choose most_return")
        return self
