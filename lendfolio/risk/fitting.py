"""Fitting a mixture of hazard experts by penalised, censored likelihood."""

import numpy as np
import torch
from scipy.optimize import OptimizeResult, minimize
from torch import Tensor

from lendfolio.errors import ModelError
from lendfolio.parallel import threaded
from lendfolio.risk.experts import Evidence, Experts, by_cell, log_likelihood, single_threaded
from lendfolio.risk.prior import Choice, Prior
from lendfolio.risk.training_set import TrainingSet

MAX_ITERATIONS = 60
PATIENCE = 3
TOLERANCE = 1e-5  # in nats a loan: stop when `PATIENCE` iterations gain less than this on average


def fit_experts(data: TrainingSet, choice: Choice, seed: int = 0) -> Experts:
    """The posterior mode within the known directions, by L-BFGS from near the prior mean."""
    with single_threaded(), torch.enable_grad():
        prior, losses = Prior(data, choice), []

        def stop_when_flat(intermediate_result: OptimizeResult) -> None:
            losses.append(intermediate_result.fun)
            if len(losses) > PATIENCE and losses[-1 - PATIENCE] - losses[-1] < PATIENCE * TOLERANCE * len(data):
                raise StopIteration

        best = minimize(
            _objective,
            prior.start(seed),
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
        return prior.allowed(torch.tensor(best.x, dtype=torch.float32))


def _objective(at: np.ndarray, prior: Prior, data: TrainingSet) -> tuple[float, np.ndarray]:
    """penalty − Σ weight × log-likelihood, and its gradient.

    The chain rule is applied in two stages. Each chunk, on its own thread, differentiates as far as the features'
    weights and the baseline hazards. Their sums are then carried back to the point once, through the shared graph.
    """
    point = torch.tensor(at, dtype=torch.float32, requires_grad=True)
    experts, penalty = prior(point)
    experts.to(data.curves.device)
    shared = [experts.features, experts.hidden, by_cell(experts.baselines(data.curves))]

    def loss_and_gradients(chunk: Evidence) -> list[Tensor]:
        features, hidden, cells = (each.detach().requires_grad_() for each in shared)
        scores = Experts(features, hidden, experts.time, experts.fading)(chunk.design.float())
        loss = -(log_likelihood(scores, cells, chunk) * chunk.weight).sum(dtype=torch.float64)
        return [loss.detach(), *torch.autograd.grad(loss, [features, hidden, cells])]

    by_chunk = threaded(loss_and_gradients, data.chunks)
    loss, *by_shared = (torch.stack(parts).sum(0) for parts in zip(*by_chunk, strict=True))
    (gradient,) = torch.autograd.grad([*shared, penalty], point, [*by_shared, torch.ones(())])
    return loss.item() + penalty.item(), gradient.double().numpy()
