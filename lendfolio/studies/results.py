"""How a backtest's accounts did, with intervals that resample whole months."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.stats import t

from lendfolio.account.notes import valued
from lendfolio.loans.arrays import Floats
from lendfolio.loans.cashflows import irr
from lendfolio.loans.timeline import RECOVERY_DELAY, first_day, month
from lendfolio.studies.account import Account
from lendfolio.studies.inputs import HIT
from lendfolio.valuation.forecast import Forecast

BLOCK = 3  # neighbouring months share a model and an economy, so they are drawn together
RESAMPLES = 400
FEWEST_MONTHS = 2 * BLOCK
PERCENTAGES = ("promised", "earned", "earned ±", "IRR", "IRR ±", "surprise ±", "lead ±")
FORMATS = {
    **dict.fromkeys(PERCENTAGES, ".2%"),
    **dict.fromkeys(("surprise", "lead"), "+.2%"),
    **dict.fromkeys(("target", "defaulted", "idle cash"), ".1%"),
    **dict.fromkeys(("lent", "value", "final value"), ",.0f"),
    **dict.fromkeys(("loans", "months short"), ",d"),
}

Row = dict[str, Any]


@dataclass(frozen=True)
class Result:
    account: Account
    totals: pl.DataFrame  # for each month of purchases, sums of money
    flows: Floats  # months of purchases × calendar months from the first

    @classmethod
    def of(cls, account: Account, book: pl.DataFrame, forecast: Forecast, months: list[int]) -> Self:
        notes = book.join(account.notes.select("loan_id", "stake", "promised"), "loan_id", maintain_order="left")
        longest = book.select(pl.max_horizontal("term_months", "months_paid").max()).item()
        flows = np.zeros((len(months), months[-1] - months[0] + longest + RECOVERY_DELAY + 1))
        parts = [
            notes.clear().select("status", "stake", "promised", earned=0.0, to_come=0.0, issued=month("issue_date"))
        ]
        for figures, cash in valued(notes, forecast):
            parts.append(figures.with_columns(issued=month("issue_date")).select(parts[0].columns))
            issued = parts[-1]["issued"].to_numpy()[:, None]
            cash = np.c_[-figures["stake"].to_numpy(), cash]
            np.add.at(flows, (np.searchsorted(months, issued), issued - months[0] + np.arange(cash.shape[1])), cash)
        stake = pl.col("stake")
        totals = (
            pl.concat(parts)
            .group_by("issued")
            .agg(
                loans=pl.len(),
                lent=stake.sum(),
                earned=stake.dot("earned"),
                promised=stake.dot("promised"),
                with_promise=stake.filter(pl.col("promised").is_not_null()).sum(),
                defaulted=stake.filter(pl.col("status") == "defaulted").sum(),
                to_come=pl.sum("to_come"),
            )
        )
        every_month = pl.DataFrame({"issued": months}).join(totals, "issued", "left", maintain_order="left")
        return cls(account, every_month.fill_null(0), flows)

    @property
    def strategy(self) -> str:
        return self.account.strategy

    @property
    def target(self) -> float:
        return self.account.request.target_return

    @property
    def share_forecast(self) -> float:
        """Of all the cash that the loans bring."""
        in_all = self.flows.sum() + float(self.totals["lent"].sum())
        return round(float(self.totals["to_come"].sum()) / in_all, 3) if in_all else 0.0

    def mean(self, column: str, weights: Floats) -> Floats:
        """For each dollar lent, counting each month `weights` times: one figure, or one for each row of weights."""
        base = self.totals["with_promise" if column == "promised" else "lent"].to_numpy()
        with np.errstate(invalid="ignore"):
            return (weights @ self.totals[column].to_numpy()) / (weights @ base)


def tables_of(results: list[Result], months: list[int], last_seen: int) -> dict[str, pl.DataFrame]:
    """The first strategy is the one that the others are measured against."""
    draws, leaders = _draws(len(months)), {result.target: result for result in reversed(results)}
    calendar = range(months[0], max(min(last_seen, _last_cash(results, months)), months[-1]) + 1)
    tables: dict[str, list[Row]] = defaultdict(list)
    for result in results:
        cash, owed, value = np.array([result.account.standing(now) for now in calendar]).T
        buying = slice(months[-1] - months[0] + 1)
        idle, leader = cash[buying].sum() / (cash + owed)[buying].sum(), leaders[result.target]
        promises = bool(result.totals["with_promise"].sum())
        rows = {
            "Returns": [_returns(result, draws) | {"idle cash": idle, "final value": value[-1]}],
            "Promised against earned": [_promise(result, draws)] if promises else [],
            f"Lead of {leader.strategy} in earned return": [] if leader is result else [_lead(leader, result, draws)],
            "By vintage": [{"vintage": name} | _kept(result, weights) for name, weights in _vintages(months).items()],
            "Growth": [{"month": first_day(now), "value": worth} for now, worth in zip(calendar, value, strict=True)],
        }
        for caption, own in rows.items():
            tables[caption] += [{"target": result.target, "strategy": result.strategy} | row for row in own]
    frames = {caption: pl.DataFrame(rows) for caption, rows in tables.items() if rows}
    promised = frames["By vintage"].filter(pl.col("promised").is_not_nan().any().over("strategy"))
    frames["By vintage"] = promised if promised.height else frames["By vintage"]
    return frames | {"Growth": frames["Growth"].select("month", "strategy", "target", "value")}


def _returns(result: Result, draws: Floats) -> Row:
    once = np.ones(draws.shape[1])
    return {
        **_estimate("earned", partial(result.mean, "earned"), draws),
        **_estimate("IRR", lambda weights: np.array([irr(flows) for flows in weights @ result.flows]), draws),
        "defaulted": result.mean("defaulted", once),
        "loans": result.totals["loans"].sum(),
    }


def _promise(result: Result, draws: Floats) -> Row:
    each_month = np.eye(draws.shape[1])
    return {
        **_kept(result, each_month.sum(axis=0)),
        **_estimate("surprise", lambda weights: _kept(result, weights)["surprise"], draws),
        "months short": (~(result.mean("promised", each_month) >= result.target - HIT)).sum(),
    }


def _lead(leader: Result, other: Result, draws: Floats) -> Row:
    return _estimate("lead", lambda weights: leader.mean("earned", weights) - other.mean("earned", weights), draws)


def _kept(result: Result, weights: Floats) -> Row:
    promised, earned = result.mean("promised", weights), result.mean("earned", weights)
    lent = weights @ result.totals["lent"].to_numpy()
    return {"lent": lent, "promised": promised, "earned": earned, "surprise": earned - promised}


def _last_cash(results: list[Result], months: list[int]) -> int:
    return months[0] + max(int(np.flatnonzero(result.flows.any(axis=0)).max(initial=0)) for result in results)


def _vintages(months: list[int]) -> dict[str, Floats]:
    """Which months each holds. They are half-years, or years in a long backtest."""
    halves = months[-1] - months[0] < 48
    names = np.array([f"{now // 12} H{now % 12 // 6 + 1}" if halves else f"{now // 12}" for now in months])
    return {str(name): 1.0 * (names == name) for name in np.unique(names)}


def _draws(count: int) -> Floats:
    """How often each resample holds each month, by the circular block bootstrap. Too few months give no resamples."""
    if count < FEWEST_MONTHS:
        return np.zeros((0, count))
    starts = np.random.default_rng(0).integers(count, size=(RESAMPLES, -(-count // BLOCK), 1))
    drawn = ((starts + np.arange(BLOCK)) % count).reshape(RESAMPLES, -1)[:, :count]
    return np.array([np.bincount(row, minlength=count) for row in drawn], float)


def _estimate(name: str, figure: Callable[[Floats], Floats], draws: Floats) -> Row:
    """A figure and its margin, widened as for a small sample because a backtest has few independent runs of months."""
    values, runs = figure(np.vstack([np.ones(draws.shape[1]), draws])), draws.shape[1] / BLOCK
    finite = values[1:][np.isfinite(values[1:])]
    margin = t.ppf(0.975, runs - 1) * np.sqrt(runs / (runs - 1)) * finite.std() if finite.size else np.nan
    return {name: values[0], f"{name} ±": margin}
