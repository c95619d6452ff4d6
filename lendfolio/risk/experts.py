"""A mixture of hazard experts: its likelihood, and the lifetimes that it implies.

Default and prepayment are competing risks. For each, expert k gives a loan with features x, at age t, the hazard

    λ_k(t | x) = b_k(t) × (a(t) r_k(x) + 1 − a(t)),   a(t) = exp(−fading × t),

where b_k is the baseline hazard, and r_k the hazard ratio. What was known at listing goes stale, so only the share a(t)
of the baseline still follows r_k. The log of r_k is w_k · x plus, for default, a hidden layer that learns interactions:

    Σ_j ± √(ROUNDING² + (u_j · x)²).

A softmax gate π(x), over x and the cluster posteriors, says how likely the loan is to follow each expert.
Arrays put loans last, where the arithmetic runs fastest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from lendfolio.loans.lifetimes import Lifetimes

DEFAULT, PREPAY, GATE = range(3)
FRESH, STALE = range(2)
RISKS = 2  # default and prepayment
ROUNDING = 0.3  # of a hidden unit's hinge, in log hazard
CACHE_ROWS = 512  # loans at a time, so that their months stay in the processor's cache
LEAST_LOG_SURVIVAL = -60  # as good as zero, and well clear of subnormal floats, which are slow
LEAST_HAZARD = 1e-30  # keeps its log finite
_THREAD_POOLS = ThreadpoolController()


class Experts(nn.Module):
    """The weights are buffers, not parameters: `Prior` derives them from the optimiser's point."""

    WEIGHTS = ("features", "hidden", "time", "fading")
    features: Tensor  # w: (default, prepay, gate) × experts × design columns
    hidden: Tensor  # u: units × design columns
    time: Tensor  # log b: (default, prepay) × experts × the baseline hazard's curves
    fading: Tensor  # (default, prepay)

    def __init__(self, features: Tensor, hidden: Tensor, time: Tensor, fading: Tensor) -> None:
        super().__init__()
        for name, weights in zip(self.WEIGHTS, (features, hidden, time, fading), strict=True):
            self.register_buffer(name, weights)

    def forward(self, design: Tensor) -> Tensor:
        """(Log r of default, log r of prepayment, the gate's score) × experts × loans."""
        # One product, so that a large design is read once.
        products = torch.cat([self.features.flatten(0, 1), self.hidden]) @ design
        linear, units = products.split([self.features[..., 0].numel(), len(self.hidden)])
        default, others = linear.unflatten(0, self.features.shape[:2]).split([1, RISKS])
        return torch.cat([default + interactions(units), others])

    def baselines(self, curves: Tensor) -> Tensor:
        """(Fresh, stale) × (default, prepay) × experts × cohorts × ages: b × a, and b × (1 − a)."""
        ages = torch.arange(1, curves.shape[-1] + 1, device=curves.device)
        fresh = torch.exp(-self.fading[:, None, None, None] * ages)
        return torch.tensordot(self.time, curves, dims=1).exp() * torch.stack([fresh, 1 - fresh])

    def alone(self, expert: int) -> "Experts":
        return Experts(self.features[:, [expert]], self.hidden, self.time[:, [expert]], self.fading)


def interactions(units: Tensor) -> Tensor:
    """The hidden layer's output, from u · x as … × units × loans.

    Near zero a unit is a square, so the sum can be any interaction of pairs. Far out its slope is at most 1, which lets
    `Constraints` bound it. Half of the units add and half subtract.
    """
    curved = (ROUNDING**2 + units.square()).sqrt()
    return (curved[..., 0::2, :] - curved[..., 1::2, :]).sum(-2)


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


def by_cell(baselines: Tensor) -> Tensor:
    """(Monthly, cumulative) × (fresh, stale) × (default, prepay) × experts × cells."""
    return torch.stack([baselines, baselines.cumsum(-1)]).flatten(-2)


def log_likelihood(scores: Tensor, cells: Tensor, seen: Evidence) -> Tensor:
    """Of each loan, last seen at age T: it came through its months, and then ended or was censored.

        log Σ_k π_k Π_risks λ_k(T)^event × exp(−Λ_k),   Λ_k = Σ_{t ≤ T} λ_k(t) − unexposed × λ_k(T)

    Λ is the cumulative hazard over the loan's exposure. A censored loan has no event, so only Λ counts.
    `scores` are what `Experts` gives for the loans, and `cells` is from `by_cell`.
    """
    log_ratio, gate = scores.split([RISKS, 1])
    fresh, stale = cells.flatten(0, -2).index_select(1, seen.cell).view(*cells.shape[:-1], -1).unbind(1)
    hazard, cumulative = torch.addcmul(stale, fresh, log_ratio.exp())
    by_expert = (seen.events * (hazard + LEAST_HAZARD).log() + seen.unexposed * hazard - cumulative).sum(0)
    return (gate[0].log_softmax(0) + by_expert).logsumexp(0)


def survival(experts: Experts, design: Tensor, curves: Tensor, cohort: Tensor) -> Tensor:
    """Loans × (2 × ages): the chance of still running after each month's defaults, then after its prepayments.

    Each is Σ_k π_k exp(−Λ_k,default − Λ_k,prepay), with the cumulative hazards up to that point.
    """
    scores, monthly = experts(design), experts.baselines(curves)
    cumulative = monthly.cumsum(-1)
    default = -torch.cat([cumulative[:, DEFAULT], cumulative[:, DEFAULT]], dim=-1)
    prepay = -torch.cat([(cumulative - monthly)[:, PREPAY], cumulative[:, PREPAY]], dim=-1)
    share, ratio, stale = scores[GATE].softmax(0)[..., None], scores[:RISKS].exp()[..., None], (default + prepay)[STALE]
    running = torch.zeros(len(cohort), default.shape[-1])
    for rows in (slice(start, start + CACHE_ROWS) for start in range(0, len(cohort), CACHE_ROWS)):
        log_survival = stale.index_select(1, cohort[rows])
        log_survival.addcmul_(default[FRESH].index_select(1, cohort[rows]), ratio[DEFAULT, :, rows])
        log_survival.addcmul_(prepay[FRESH].index_select(1, cohort[rows]), ratio[PREPAY, :, rows])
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
