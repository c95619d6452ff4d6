"""A mixture of hazard experts: its likelihood, and the lifetimes that it implies.

Default and prepayment are competing risks. For each, expert k gives a loan with features x, at age t, the hazard

    λ_k(t | x) = exp(w_k · x + b_k(t)),

where exp b_k(t) is the baseline hazard. A softmax gate π(x), over x and the cluster posteriors, says how likely the
loan is to follow each expert.
Arrays put loans last, where the arithmetic runs fastest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from lendfolio.loans.lifetimes import Lifetimes

DEFAULT, PREPAY, GATE = range(3)
RISKS = 2  # default and prepayment
CACHE_ROWS = 512  # loans at a time, so that their months stay in the processor's cache
LEAST_LOG_SURVIVAL = -60  # as good as zero, and well clear of subnormal floats, which are slow
_THREAD_POOLS = ThreadpoolController()


class Experts(NamedTuple):
    features: Tensor  # (default, prepay, gate) × experts × design columns
    time: Tensor  # (default, prepay) × experts × the clock's curves


class Evidence(NamedTuple):
    """What some loans have shown. A cell is a position in the flattened table of cohorts × ages."""

    design: Tensor  # columns × loans
    cell: Tensor  # of the last month in which the loan was seen
    events: Tensor  # (default, prepay) × 1 × loans; a late loan counts as a share of a default
    unexposed: Tensor  # likewise: the part of that last month in which the event could not happen
    weight: Tensor


@contextmanager
def single_threaded() -> Iterator[None]:
    """Work is shared between cores by fixed slices instead, whose sums are the same on every machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


def baselines(experts: Experts, curves: Tensor) -> Tensor:
    """The baseline hazards, as (log, monthly, cumulative) × (default, prepay) × experts × cells."""
    log = torch.tensordot(experts.time, curves, dims=1)
    monthly = log.exp()
    return torch.stack([log, monthly, monthly.cumsum(-1)]).flatten(-2)


def log_likelihood(features: Tensor, baseline: Tensor, seen: Evidence) -> Tensor:
    """Of each loan, last seen at age T: it came through its months, and then ended or was censored.

        log Σ_k π_k Π_risks λ_k(T)^event × exp(−Λ_k),   Λ_k = Σ_{t ≤ T} λ_k(t) − unexposed × λ_k(T)

    Λ is the cumulative hazard over the loan's exposure. A censored loan has no event, so only Λ counts.
    """
    scores = torch.tensordot(features, seen.design.float(), dims=1)
    log, monthly, cumulative = baseline.flatten(0, 2).index_select(1, seen.cell).view(*baseline.shape[:3], -1)
    log_hazard_ratio, gate = scores.split([RISKS, 1])
    while_exposed = cumulative - seen.unexposed * monthly
    by_expert = (seen.events * (log_hazard_ratio + log) - log_hazard_ratio.exp() * while_exposed).sum(0)
    return (gate[0].log_softmax(0) + by_expert).logsumexp(0)


def survival(experts: Experts, design: Tensor, curves: Tensor, cohort: Tensor) -> Tensor:
    """Loans × (2 × ages): the chance of still running after each month's defaults, then after its prepayments.

    Each is Σ_k π_k exp(−Λ_k,default − Λ_k,prepay), with the cumulative hazards up to that point.
    """
    scores = torch.tensordot(experts.features, design, dims=1)
    monthly = torch.tensordot(experts.time, curves, dims=1).exp()
    cumulative = monthly.cumsum(-1)
    default = torch.cat([cumulative[DEFAULT], cumulative[DEFAULT]], dim=-1)
    prepay = torch.cat([cumulative[PREPAY] - monthly[PREPAY], cumulative[PREPAY]], dim=-1)
    share, minus_hazard_ratio = scores[GATE].softmax(0)[..., None], -scores[:RISKS].exp()[..., None]
    running = torch.zeros(len(cohort), default.shape[-1])
    for rows in (slice(start, start + CACHE_ROWS) for start in range(0, len(cohort), CACHE_ROWS)):
        log_survival = default.index_select(1, cohort[rows]).mul_(minus_hazard_ratio[DEFAULT, :, rows])
        log_survival.addcmul_(prepay.index_select(1, cohort[rows]), minus_hazard_ratio[PREPAY, :, rows])
        torch.sum(log_survival.clamp_(min=LEAST_LOG_SURVIVAL).exp_().mul_(share[:, rows]), 0, out=running[rows])
    return running


def as_lifetimes(running: Tensor, term: np.ndarray) -> Lifetimes:
    """From `survival`. Whatever is left in a loan's last month is repaid."""
    after_defaults, after_prepayments = np.hsplit(running.numpy(), 2)
    ages = np.arange(1, after_defaults.shape[1] + 1)
    started = np.hstack([np.ones_like(after_defaults[:, :1]), after_prepayments[:, :-1]])
    default = np.maximum(started - after_defaults, 0)
    repay = np.maximum(after_defaults - after_prepayments * (ages < term[:, None]), 0)
    return Lifetimes(default * (ages <= term[:, None]), repay * (ages <= term[:, None]))
