"""Choosing the expert count and the penalty on later loans than the candidates learned from."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lendfolio.loans.timeline import month
from lendfolio.parallel import Mapper
from lendfolio.risk import metrics
from lendfolio.risk.design import Design
from lendfolio.risk.fitting import fit_experts
from lendfolio.risk.prior import Choice
from lendfolio.risk.training_set import TrainingSet

SEARCH_LOANS = 80_000
LATER_SHARE = 0.25  # of the defaults: in a live book the latest loans have shown few
EXPERTS, PENALTIES = (1, 2, 3), (0.25, 1.0, 4.0)


def search(
    book: pl.DataFrame, design: Design, experts: int | None, penalty: float | None, mapper: Mapper = map
) -> tuple[Choice, dict[str, Any]]:
    """The choice, and its figures on the later loans.

    Each setting is varied alone, and leaves its usual value only for a gain beyond sampling error.
    """
    earlier, later = split_by_time(book.gather_every(-(-book.height // SEARCH_LOANS)))
    judge = partial(_judge, TrainingSet.of(earlier, design), later)
    usual = Choice(experts or Choice().experts, penalty or Choice().penalty)
    by_count = [usual._replace(experts=count) for count in ([experts] if experts else EXPERTS)]
    by_penalty = [usual._replace(penalty=value) for value in ([penalty] if penalty else PENALTIES)]
    candidates = list(dict.fromkeys([usual, *by_count, *by_penalty]))
    judged = dict(zip(candidates, mapper(judge, candidates), strict=True))

    def assured_gain(choice: Choice) -> float:
        gain = (judged[usual]["loss"] - judged[choice]["loss"]).to_numpy()
        return float(gain.sum() - 2 * np.sqrt(gain.size) * gain.std())

    choice = Choice(max(by_count, key=assured_gain).experts, max(by_penalty, key=assured_gain).penalty)
    if choice not in judged:
        judged[choice] = judge(choice)
    tried = [
        {**tried._asdict(), "log_loss": round(result["loss"].to_numpy().mean(), 6)} for tried, result in judged.items()
    ]
    return choice, {**choice._asdict(), "tried": tried, **_figures(later.hstack(judged[choice]))}


def split_by_time(book: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Earlier and later loans, cut between two months. A book of a single month is cut by row."""
    book = book.filter(metrics.WINDOW > 0).sort("issue_date", maintain_order=True)
    share_so_far = pl.col("default_chance").cum_sum() / pl.col("default_chance").sum()
    for share in (share_so_far.min().over(month("issue_date")), share_so_far):
        earlier, later = book.filter(share < 1 - LATER_SHARE), book.filter(share >= 1 - LATER_SHARE)
        if later["default_chance"].sum() >= LATER_SHARE / 3 * float(book["default_chance"].sum()):
            break
    return earlier, later


def _judge(data: TrainingSet, later: pl.DataFrame, choice: Choice) -> pl.DataFrame:
    lifetimes = data.design.lifetimes(later, [fit_experts(data, choice)])
    expected = metrics.expected_by_now(later, lifetimes)
    loss = metrics.log_losses(later["default_chance"].to_numpy(), expected)
    return pl.DataFrame({"pd": lifetimes.pd, "expected": expected, "loss": loss})


def _figures(later: pl.DataFrame) -> dict[str, Any]:
    defaulted, chance, expected = (later[name].to_numpy() for name in ("default_chance", "pd", "expected"))
    good, bad = metrics.roc(defaulted, chance)
    points = np.linspace(0, good.size - 1, 101).astype(int)
    area = metrics.auc(defaulted, chance)
    figures = {
        "auc": area,
        "auc_error": metrics.auc_error(area, defaulted.sum(), (1 - defaulted).sum()),
        "rate_auc": metrics.auc(defaulted, later["interest_rate"].to_numpy()),
        "ks": np.max(bad - good),
        "brier": np.mean(defaulted * (1 - expected) ** 2 + (1 - defaulted) * expected**2),
        "log_loss": later["loss"].to_numpy().mean(),
        "observed": defaulted.mean(),
        "expected": expected.mean(),
    }
    tenth = pl.col("expected").rank("ordinal").cast(pl.Int64).sub(1) * 10 // pl.len()
    return {
        "from": str(later["issue_date"].min()),
        "loans": later.height,
        **{name: round(float(value), 6) for name, value in figures.items()},
        "roc": {"good": good[points].round(4).tolist(), "bad": bad[points].round(4).tolist()},
        "calibration": metrics.calibration(later, tenth),
    }
