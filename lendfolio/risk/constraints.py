"""Known directions, as linear constraints on the weights that all experts share.

Take one straight stretch of a feature's curve, in the direction in which risk is known to rise. Let it add d to the log
hazard of default, and p to that of prepayment. More prepayment leaves fewer loans to default, so d ≥ 0 is not enough:

    d ≥ 0   and   d ≥ p.

Such a move is made of three: more default, less prepayment, and more of both alike. The first two raise an expert's
lifetime PD. The third runs the same race faster, which raises it too unless prepayments come well before defaults.
These features have no weight in an expert's own offsets or in the gate, so what holds for each expert holds for the
mixture and for the ensemble. A hidden unit moves by no more than its input does, so the hidden layer takes at most
Σ_j |u_j · step| from d, and both constraints leave room for that.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from lendfolio.risk.design import Design
from lendfolio.risk.inputs import BLANK_IS_NEVER

STIFFNESS = 3.0  # against a curvature of about 1: more would slow the optimiser, and `nearest` does the rest


def rises(design: Design) -> Tensor:
    """Steps × design columns: each change of the design along which risk must not fall."""
    encoder, steps = design.encoder, []
    for name, direction in encoder.directions.items():
        number = encoder.numbers[name]
        knots = [number.scores[0], *number.bends, number.scores[-1]]
        if name in BLANK_IS_NEVER and number.may_be_missing:
            knots.append(np.nan)  # "never" lies beyond the longest time ago
        at_knots = np.zeros((len(knots), len(design.columns)), np.float32)
        at_knots[:, encoder.rows[name]] = number.curves(np.array(knots, np.float32)).T
        steps += [direction * step for step in np.diff(at_knots, axis=0) if step.any()]
    into_cliffs = np.eye(len(design.cliffs), len(design.columns), len(encoder.columns))
    steps += [way * step for way, step in zip(design.cliffs.directions, into_cliffs, strict=True) if way]
    return torch.from_numpy(np.array(steps, np.float32).reshape(-1, len(design.columns)))


class Constraints(NamedTuple):
    """normals · x + offsets ≥ 0, where x is the start of the optimiser's point and each normal has length 1."""

    normals: Tensor
    offsets: Tensor
    steps: Tensor  # each constraint's change of the design, on the scale of its normal

    @classmethod
    def of(cls, design: Design, mean: Tensor, axes: Tensor) -> Self:
        """For shared weights of `mean` + x · `axes`: (default, prepay) × columns, and the same × directions."""
        steps = rises(design)
        (default, prepay), (default_mean, prepay_mean) = steps @ axes, mean @ steps.T
        normals = torch.cat([torch.hstack([default, torch.zeros_like(prepay)]), torch.hstack([default, -prepay])])
        offsets = torch.cat([default_mean, default_mean - prepay_mean])
        length = normals.norm(dim=1, keepdim=True)
        return cls(normals / length, offsets / length[:, 0], steps.repeat(2, 1) / length)

    def beside(self, hidden: Tensor) -> Self:
        """With room for the most that these hidden units can take away."""
        return self._replace(offsets=self.offsets - (hidden @ self.steps.T).abs().sum(0))

    def slack(self, point: Tensor) -> Tensor:
        """How far inside each constraint the point is."""
        return self.normals @ point[: self.normals.shape[1]] + self.offsets

    def penalty(self, point: Tensor) -> Tensor:
        """Keeps the optimiser near the allowed region."""
        return STIFFNESS * self.slack(point).clamp(max=0).square().sum() / 2

    def nearest(self, point: Tensor) -> Tensor:
        """The nearest allowed point. The loss curves about equally in every direction, so it is also about the best.

        The least |m| with N m ≥ −slack is Lawson and Hanson's least-distance problem: for the u ≥ 0 that minimises
        |r|, where r = [Nᵀ; −slackᵀ] u − (0, …, 0, 1), it is m = −r[:-1] / r[-1].
        """
        slack = self.slack(point)
        if (slack >= 0).all():
            return point
        system = torch.vstack([self.normals.T, -slack]).double().numpy()
        target = np.append(np.zeros(len(system) - 1), 1)
        residual = system @ nnls(system, target, maxiter=100 * len(slack))[0] - target
        moved = point.clone()
        moved[: len(residual) - 1] -= torch.from_numpy(residual[:-1] / residual[-1])
        return moved
