"""Fitting a mixture of hazard experts by penalised, censored likelihood."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import OptimizeResult, minimize
from torch import Tensor

from lendfolio.errors import ModelError
from lendfolio.parallel import threaded
from lendfolio.risk.experts import Evidence, Experts, baselines, log_likelihood, single_threaded
from lendfolio.risk.prior import Choice, Prior
from lendfolio.risk.training_set import TrainingSet

MAX_ITERATIONS = 60
PATIENCE = 3
TOLERANCE = 1e-5  # in nats a loan: stop when `PATIENCE` iterations gain less than this on average


class _ChunkLoss(NamedTuple):
    value: Tensor
    by_features: Tensor  # its gradient in the experts' feature weights
    by_baseline: Tensor  # and in the table of baseline hazards


def fit_experts(data: TrainingSet, choice: Choice) -> Experts:
    """The posterior mode within the known directions, by L-BFGS from the prior mean."""
    with single_threaded(), torch.enable_grad():
        prior, losses = Prior(data, choice), []

        def stop_when_flat(intermediate_result: OptimizeResult) -> None:
            losses.append(intermediate_result.fun)
            if len(losses) > PATIENCE and losses[-1 - PATIENCE] - losses[-1] < PATIENCE * TOLERANCE * len(data):
                raise StopIteration

        best = minimize(
            _objective,
            np.zeros(len(prior.steps)),
            args=(prior, data),
            jac=True,
            method="L-BFGS-B",
            callback=stop_when_flat,
            options={"maxiter": MAX_ITERATIONS, "ftol": 0},
        )
        if not losses or not np.isfinite(best.fun):
            raise ModelError(
                "The default model did not converge. Check the book with `inspect`, or raise model.penalty."
            )
        return prior(prior.constraints.nearest(torch.tensor(best.x, dtype=torch.float32)))[0]


def _objective(at: np.ndarray, prior: Prior, data: TrainingSet) -> tuple[float, np.ndarray]:
    """penalty − Σ weight × log-likelihood, and its gradient.

    The chain rule is applied in two stages. Each chunk, on its own thread, differentiates as far as the feature weights
    and the baseline hazards. Their sums are then carried back to the point once, through the graph that all share.
    """
    point = torch.tensor(at, dtype=torch.float32, requires_grad=True)
    experts, penalty = prior(point)
    experts = Experts(*(weights.to(data.curves.device) for weights in experts))
    baseline = baselines(experts, data.curves)

    def loss_of(chunk: Evidence) -> _ChunkLoss:
        leaves = experts.features.detach().requires_grad_(), baseline.detach().requires_grad_()
        loss = -(log_likelihood(*leaves, chunk) * chunk.weight).sum(dtype=torch.float64)
        return _ChunkLoss(loss.detach(), *torch.autograd.grad(loss, leaves))

    by_chunk = threaded(loss_of, data.chunks)
    total = _ChunkLoss(*(torch.stack(parts).sum(0) for parts in zip(*by_chunk, strict=True)))
    (gradient,) = torch.autograd.grad(
        outputs=[experts.features, baseline, penalty],
        inputs=point,
        grad_outputs=[total.by_features, total.by_baseline, torch.ones(())],
    )
    return total.value.item() + penalty.item(), gradient.double().numpy()
