"""Lifetime PD, and what it becomes after a change in a loan's design, without going through the months again.

PD is the members' mean of Σ_k π_k PD_k. With hazard ratios r and cumulative baseline hazards Λ, and u = Λ_default,

    PD_k = r_default ∫ exp(−r · Λ) du   over the term   ∝ r_default Σ_q w_q exp(−r · Λ_q), nearly,

for a few Gauss–Legendre nodes q. A change moves r and the gate π exactly, and scales the exact PD_k as it scales that
short sum.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from lendfolio.risk.baseline import TERM_SPAN, BaselineHazard
from lendfolio.risk.experts import CACHE_ROWS, DEFAULT, GATE, LEAST_LOG_SURVIVAL, PREPAY, RISKS, Experts

NODES, WEIGHTS = (torch.tensor(part, dtype=torch.float32) for part in np.polynomial.legendre.leggauss(4))
LEAST_PD = 1e-9  # keeps the log finite


class Response(NamedTuple):
    features: Tensor  # (default, prepay, gate) × members × experts × design columns
    gate: Tensor  # its scores: members × experts × loans
    chance: Tensor  # PD_k, likewise
    scale: Tensor  # PD_k over its short sum, likewise
    exponents: Tensor  # −r Λ_q: (default, prepay) × nodes × members × experts × loans

    @classmethod
    def of(
        cls, members: list[Experts], baseline: BaselineHazard, design: np.ndarray, terms: np.ndarray, issued: np.ndarray
    ) -> Self:
        """For the loans of `design`, each with its term and month of issue."""
        features, time = (torch.stack(weights, dim=1) for weights in zip(*members, strict=True))
        distinct, cohort = np.unique(issued * TERM_SPAN + terms, return_inverse=True)
        issued, terms = np.divmod(distinct, TERM_SPAN)
        monthly = torch.tensordot(time, torch.from_numpy(baseline.curves(terms, issued)), dims=1).exp()
        scores = torch.tensordot(features, torch.from_numpy(design), dims=1)
        ratios, chance = scores[:RISKS].exp(), torch.empty_like(scores[GATE])
        at_nodes = torch.empty(RISKS, len(NODES), *chance.shape[:2], len(terms))
        for index, term in enumerate(terms):
            hazards = monthly[..., index, :term]
            at_nodes[..., index] = _at_nodes(hazards)
            for rows in torch.from_numpy(np.flatnonzero(cohort == index)).split(CACHE_ROWS):
                chance[..., rows] = _exact(ratios[..., rows], hazards)
        exponents = at_nodes.neg()[..., torch.from_numpy(cohort)] * ratios[:, None]
        return cls(features, scores[GATE], chance, chance / _short_sum(exponents.sum(0)), exponents)

    def head(self, loans: int) -> "Response":
        return Response(self.features, *(part[..., :loans].contiguous() for part in self[1:]))

    def log_pd(self) -> np.ndarray:
        return _mixed(self.gate, self.chance)

    def log_pd_after(self, rows: list[int], change: np.ndarray) -> np.ndarray:
        """With `change`, which is rows × loans, added to those `rows` of the design."""
        moved = torch.tensordot(self.features[..., rows], torch.from_numpy(change), dims=1)
        default, prepay = moved[:RISKS].exp()
        short = _short_sum((self.exponents[DEFAULT] * default).addcmul_(self.exponents[PREPAY], prepay))
        return _mixed(self.gate + moved[GATE], short.mul_(default).mul_(self.scale))


def _mixed(gate: Tensor, chance: Tensor) -> np.ndarray:
    return (gate.softmax(1) * chance).sum(1).mean(0).clamp(min=LEAST_PD).log().numpy()


def _short_sum(log_survival: Tensor) -> Tensor:
    return torch.tensordot(WEIGHTS, log_survival.clamp_(min=LEAST_LOG_SURVIVAL).exp_(), dims=1)


def _at_nodes(monthly: Tensor) -> Tensor:
    """Λ_q as risks × nodes × members × experts, from one cohort's hazards: risks × members × experts × ages."""
    by_then = monthly[DEFAULT].cumsum(-1)
    default = (NODES[:, None, None] + 1) / 2 * by_then[..., -1]
    # A month's prepayments follow its defaults, so they are spread around that point.
    gone_by = ((default[..., None] - by_then) / monthly[DEFAULT] + 0.5).clamp(0, 1)
    return torch.stack([default, (gone_by * monthly[PREPAY]).sum(-1)])


def _exact(ratios: Tensor, monthly: Tensor) -> Tensor:
    """PD_k = Σ_t exp(−r · Λ(t − 1)) × (1 − exp(−r_default λ_default(t))), for loans of one cohort."""
    before = (monthly.cumsum(-1) - monthly).movedim(0, -1)
    running = (-before @ ratios.movedim(0, -2)).clamp_(min=LEAST_LOG_SURVIVAL).exp_()
    spared = (-monthly[DEFAULT, ..., None] * ratios[DEFAULT, ..., None, :]).clamp_(min=LEAST_LOG_SURVIVAL).exp_()
    return running.addcmul_(running, spared, value=-1).sum(-2)
