"""Lifetime PD, and what it becomes after a change in a loan's design, without going through the months again.

PD is the members' mean of Σ_k π_k PD_k. Let r be the hazard ratios, F and S the fresh and the stale part of the
cumulative baseline hazards, u = F_default + S_default, and a the fresh share of u over the term. Then, nearly,

    PD_k = (a r_default + 1 − a) ∫ exp(−r · F − Σ S) du   ∝   (a r_default + 1 − a) Σ_q w_q exp(−r · F_q − Σ S_q)

for a few Gauss–Legendre nodes q. A change moves r and the gate π exactly, and scales the exact PD_k as it scales that
short sum.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from lendfolio.risk.baseline import TERM_SPAN, BaselineHazard
from lendfolio.risk.experts import (
    CACHE_ROWS,
    DEFAULT,
    FRESH,
    GATE,
    LEAST_LOG_SURVIVAL,
    PREPAY,
    RISKS,
    STALE,
    Experts,
    interactions,
)

NODES, WEIGHTS = (torch.tensor(part, dtype=torch.float32) for part in np.polynomial.legendre.leggauss(4))
LEAST_PD = 1e-9  # keeps the log finite


class Response(NamedTuple):
    features: Tensor  # (default, prepay, gate) × members × experts × design columns
    hidden: Tensor  # members × units × design columns
    units: Tensor  # their inputs: members × units × loans
    gate: Tensor  # its scores: members × experts × loans
    chance: Tensor  # PD_k, likewise
    scale: Tensor  # PD_k over its sum at the nodes, likewise
    fresh: Tensor  # the share of the default hazard that follows r, likewise
    exponents: Tensor  # −r F_q: (default, prepay) × nodes × members × experts × loans
    stale: Tensor  # −Σ S_q: nodes × members × experts × loans

    @classmethod
    def of(
        cls, members: list[Experts], baseline: BaselineHazard, design: np.ndarray, terms: np.ndarray, issued: np.ndarray
    ) -> Self:
        """For the loans of `design`, each with its term and month of issue."""
        distinct, cohort = np.unique(issued * TERM_SPAN + terms, return_inverse=True)
        issued, terms = np.divmod(distinct, TERM_SPAN)
        inputs, curves = torch.from_numpy(design), torch.from_numpy(baseline.curves(terms, issued))
        monthly = torch.stack([member.baselines(curves) for member in members], dim=2)
        scores = torch.stack([member(inputs) for member in members], dim=1)
        ratios, chance = scores[:RISKS].exp(), torch.empty_like(scores[GATE])
        at_nodes = torch.empty(2, RISKS, len(NODES), *chance.shape[:2], len(terms))
        over_term = torch.empty(2, *chance.shape[:2], len(terms))
        for index, term in enumerate(terms):
            hazards = monthly[..., index, :term]
            at_nodes[..., index], over_term[..., index] = _at_nodes(hazards), hazards[:, DEFAULT].sum(-1)
            for rows in torch.from_numpy(np.flatnonzero(cohort == index)).split(CACHE_ROWS):
                chance[..., rows] = _exact(ratios[..., rows], hazards)

        exponents, stale = -at_nodes[FRESH][..., cohort] * ratios[:, None], -at_nodes[STALE].sum(0)[..., cohort]
        total = over_term[..., cohort]
        fresh = total[FRESH] * ratios[DEFAULT]
        hidden = torch.stack([member.hidden for member in members])
        return cls(
            features=torch.stack([member.features for member in members], dim=1),
            hidden=hidden,
            units=hidden @ inputs,
            gate=scores[GATE],
            chance=chance,
            scale=chance / _short_sum(exponents.sum(0) + stale),
            fresh=fresh / (fresh + total[STALE]),
            exponents=exponents,
            stale=stale,
        )

    def head(self, loans: int) -> "Response":
        return Response(self.features, self.hidden, *(part[..., :loans].contiguous() for part in self[2:]))

    def log_pd(self) -> np.ndarray:
        return _mixed(self.gate, self.chance)

    def log_pd_after(self, rows: list[int], change: np.ndarray) -> np.ndarray:
        """With `change`, which is rows × loans, added to those `rows` of the design."""
        moved, units = (weights[..., rows] @ torch.from_numpy(change) for weights in (self.features, self.hidden))
        moved[DEFAULT] += (interactions(self.units + units) - interactions(self.units))[:, None]
        default, prepay = moved[:RISKS].exp()
        log_survival = self.stale.addcmul(self.exponents[DEFAULT], default).addcmul_(self.exponents[PREPAY], prepay)
        density = 1 + self.fresh * (default - 1)
        return _mixed(self.gate + moved[GATE], _short_sum(log_survival).mul_(density).mul_(self.scale))


def _mixed(gate: Tensor, chance: Tensor) -> np.ndarray:
    return (gate.softmax(1) * chance).sum(1).mean(0).clamp(min=LEAST_PD).log().numpy()


def _short_sum(log_survival: Tensor) -> Tensor:
    return torch.tensordot(WEIGHTS, log_survival.clamp_(min=LEAST_LOG_SURVIVAL).exp_(), dims=1)


def _at_nodes(monthly: Tensor) -> Tensor:
    """F_q and S_q, as 2 × risks × nodes × members × experts, from one cohort's 2 × risks × members × experts × ages."""
    default = monthly[:, DEFAULT].sum(0)
    by_then = default.cumsum(-1)
    months_past = ((NODES[:, None, None, None] + 1) / 2 * by_then[..., -1:] - by_then) / default
    # A month's prepayments follow its defaults, so they are spread around the end of those.
    gone_by = torch.stack([months_past + 1, months_past + 0.5]).clamp(0, 1)
    return (gone_by * monthly[:, :, None]).sum(-1)


def _exact(ratios: Tensor, monthly: Tensor) -> Tensor:
    """PD_k = Σ_t exp(−Λ(t − 1)) × (1 − exp(−λ_default(t))), for loans of one cohort."""
    before = monthly.cumsum(-1) - monthly
    ended = before[FRESH].movedim(0, -1) @ ratios.movedim(0, -2) + before[STALE].sum(0)[..., None]
    fresh, stale = monthly[:, DEFAULT, ..., None]
    default = stale.addcmul(fresh, ratios[DEFAULT, :, :, None])
    running, spared = (each.neg_().clamp_(min=LEAST_LOG_SURVIVAL).exp_() for each in (ended, default))
    return running.addcmul_(running, spared, value=-1).sum(-2)
