"""Choosing the expert count and the penalty on later loans than the candidates learned from."""

from functools import partial

import numpy as np
import polars as pl

from lendfolio.loans.sampling import evenly_spaced
from lendfolio.parallel import Mapper
from lendfolio.risk import metrics
from lendfolio.risk.capacity import hidden_units
from lendfolio.risk.card import Trial, Validation
from lendfolio.risk.design import Design
from lendfolio.risk.fitting import fit_experts
from lendfolio.risk.holdout import split_by_time
from lendfolio.risk.prior import Choice
from lendfolio.risk.training_set import TrainingSet
from lendfolio.settings.model import ModelSettings

SEARCH_LOANS = 80_000
EXPERTS, PENALTIES = (1, 2, 3), (0.25, 1.0, 4.0)
ASSURANCE = 3  # standard errors: four settings challenge the usual one, and each change of it jolts the scores


def search(
    book: pl.DataFrame, design: Design, settings: ModelSettings, mapper: Mapper = map
) -> tuple[Choice, Validation]:
    """The choice, and its figures on the later loans.

    Each setting is varied alone, and leaves its usual value only for a gain beyond sampling error.
    """
    earlier, later = split_by_time(evenly_spaced(book, SEARCH_LOANS))
    judge = partial(_judge, TrainingSet.of(earlier, design, settings.device), later)
    experts, penalty, units = settings.experts, settings.penalty, hidden_units(book, settings)
    usual = Choice(experts or Choice().experts, penalty or Choice().penalty, units)
    by_count = [usual._replace(experts=count) for count in ([experts] if experts else EXPERTS)]
    by_penalty = [usual._replace(penalty=value) for value in ([penalty] if penalty else PENALTIES)]
    candidates = list(dict.fromkeys([usual, *by_count, *by_penalty]))
    judged = dict(zip(candidates, mapper(judge, candidates), strict=True))

    def assured_gain(choice: Choice) -> float:
        gain = (judged[usual]["loss"] - judged[choice]["loss"]).to_numpy()
        return float(gain.sum() - ASSURANCE * np.sqrt(gain.size) * gain.std())

    choice = Choice(max(by_count, key=assured_gain).experts, max(by_penalty, key=assured_gain).penalty, units)
    if choice not in judged:
        judged[choice] = judge(choice)
    tried = [
        Trial(experts=each.experts, penalty=each.penalty, log_loss=round(result["loss"].to_numpy().mean(), 6))
        for each, result in judged.items()
    ]
    return choice, _validation(later.hstack(judged[choice]), choice, tried)


def _judge(data: TrainingSet, later: pl.DataFrame, choice: Choice) -> pl.DataFrame:
    lifetimes = data.design.lifetimes(later, [fit_experts(data, choice)])
    expected = metrics.expected_by_now(later, lifetimes)
    loss = metrics.log_losses(later["default_chance"].to_numpy(), expected)
    return pl.DataFrame({"pd": lifetimes.pd, "expected": expected, "loss": loss})


def _validation(later: pl.DataFrame, choice: Choice, tried: list[Trial]) -> Validation:
    defaulted, expected = later["default_chance"].to_numpy(), later["expected"].to_numpy()
    chance, rate = metrics.among_equals(later, "pd"), metrics.among_equals(later, "interest_rate")
    good, bad = metrics.roc(defaulted, chance)
    points = np.linspace(0, good.size - 1, 101).astype(int)
    area = metrics.auc(defaulted, chance)
    tenth = pl.col("expected").rank("ordinal").cast(pl.Int64).sub(1) * 10 // pl.len()
    return {
        "experts": choice.experts,
        "penalty": choice.penalty,
        "hidden_units": choice.units,
        "tried": tried,
        "from": str(later["issue_date"].min()),
        "loans": later.height,
        "auc": _rounded(area),
        "auc_error": _rounded(metrics.auc_error(area, defaulted.sum(), (1 - defaulted).sum())),
        "rate_auc": _rounded(metrics.auc(defaulted, rate)),
        "ks": _rounded(np.max(bad - good)),
        "brier": _rounded(metrics.brier(defaulted, expected)),
        "log_loss": _rounded(later["loss"].to_numpy().mean()),
        "observed": _rounded(defaulted.mean()),
        "expected": _rounded(expected.mean()),
        "roc": {"good": good[points].round(4).tolist(), "bad": bad[points].round(4).tolist()},
        "calibration": metrics.calibration(later, tenth),
    }


def _rounded(figure: float | np.floating) -> float:
    return round(float(figure), 6)
