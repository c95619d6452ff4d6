"""Fitting a mixture of hazard experts by penalised, censored likelihood."""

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


def fit_experts(data: TrainingSet, choice: Choice) -> Experts:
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
        raise ModelError("The default model did not converge. Check the book with `inspect`, or raise model.penalty.")
    return prior(torch.tensor(best.x, dtype=torch.float32))[0]


def _objective(at: np.ndarray, prior: Prior, data: TrainingSet) -> tuple[float, np.ndarray]:
    point = torch.tensor(at, dtype=torch.float32, requires_grad=True)
    experts, penalty = prior(point)
    experts = Experts(*(weights.to(data.curves.device) for weights in experts))
    baseline = baselines(experts, data.curves)

    def share(chunk: Evidence) -> tuple[Tensor, ...]:
        leaves = experts.features.detach().requires_grad_(), baseline.detach().requires_grad_()
        loss = -(log_likelihood(*leaves, chunk) * chunk.weight).sum(dtype=torch.float64)
        return loss.detach(), *torch.autograd.grad(loss, leaves)

    shares = threaded(share, data.chunks)
    loss, by_features, by_baseline = (torch.stack(parts).sum(0) for parts in zip(*shares, strict=True))
    outputs = [experts.features, baseline, penalty]
    (gradient,) = torch.autograd.grad(outputs, point, [by_features, by_baseline, torch.ones(())])
    return loss.item() + penalty.item(), gradient.double().numpy()
