"""What is believed about the experts before the book is seen, in coordinates that make fitting quick."""

from typing import NamedTuple

import torch
from torch import Tensor

from lendfolio.risk.experts import DEFAULT, Experts
from lendfolio.risk.inputs import DIRECTIONS
from lendfolio.risk.training_set import TrainingSet

# Standard deviations of the weights, in log hazard. They do not depend on the size of the book, so a small one stays
# near the prior and a large one overrules it. All experts share one set of weights, and each adds its own offsets.
SHARED_FEATURES = {"slope": 0.08, "bend": 0.08, "missing": 0.25, "level": 0.3}
SHARED_TIME = {"level": 3.0, "age": 0.15, "term": 0.1, "vintage": 0.06, "calendar": 0.25}
OWN_FEATURES = {"slope": 0.025}
OWN_TIME = {"level": 1.0, "age": 0.1}
GATE = {"slope": 0.05, "cluster": 0.2, "constant": 0.5}
MANY_LEVELS = 20  # a category with more, such as the state, gets half the spread

# Prior means of the default slopes. The platform's rate carries most, which is what a book with few defaults needs.
LEAN, RATE_LEAN = 0.08, 0.2


class Choice(NamedTuple):
    experts: int = 2
    penalty: float = 1.0  # divides the prior variance of the feature weights


class Block(NamedTuple):
    """Weights = (point × step) @ axes, where point × step is standard normal under the prior."""

    axes: Tensor
    step: Tensor

    @classmethod
    def whitening(cls, second_moments: Tensor, events: Tensor, spread: Tensor) -> "Block":
        """A hazard model's curvature is about its events times its inputs' second moments, so undo that."""
        free = spread > 0
        values, vectors = torch.linalg.eigh((second_moments * spread * spread[:, None])[free][:, free].double())
        axes = torch.zeros(len(values), len(spread))
        axes[:, free] = vectors.T.float()
        return cls(axes * spread, (events[..., None] * values.clamp(min=0).float() + 1).rsqrt())


class Prior:
    """Maps a point of the optimiser to experts and their penalty. Around the optimum, all its directions are alike."""

    def __init__(self, data: TrainingSet, choice: Choice) -> None:
        columns, kinds, count = data.design.columns, data.design.baseline.kinds, choice.experts
        levels = data.design.encoder.levels
        halved = torch.tensor([0.5 if len(levels.get(name, ())) > MANY_LEVELS else 1 for name, _ in columns])

        def on_features(spreads: dict[str, float]) -> Tensor:
            return torch.tensor([spreads.get(kind, 0.0) for _, kind in columns]) * halved / choice.penalty**0.5

        def on_time(spreads: dict[str, float]) -> Tensor:
            return torch.tensor([spreads.get(kind, 0.0) for kind in kinds])

        sample, exposure, events = data.sample(4000), data.exposure(), data.events()[:, None]
        self.constant = torch.tensor([float(kind == "constant") for _, kind in columns])
        self.centre = sample.mean(1) * (1 - self.constant)
        sample, curves = sample - self.centre[:, None], data.curves.flatten(1).cpu()
        features, time = sample @ sample.T / sample.shape[1], (curves * exposure) @ curves.T / exposure.sum()
        self.blocks = [
            Block.whitening(features, events, on_features(SHARED_FEATURES)),
            Block.whitening(time, events, on_time(SHARED_TIME)),
        ]
        if count > 1:
            # No loan says which expert it followed, so an offset has far less evidence than its share of the events.
            own = events.expand(2, count) / count**2
            self.blocks += [
                Block.whitening(features, own, on_features(OWN_FEATURES)),
                Block.whitening(time, own, on_time(OWN_TIME)),
                Block.whitening(features, own[:1] / 2, on_features(GATE)),
            ]
        self.steps = torch.cat([block.step.flatten() for block in self.blocks])

        self.mean = Experts(torch.zeros(3, count, len(columns)), torch.zeros(2, count, len(kinds)))
        for index, (name, kind) in enumerate(columns):
            if kind == "slope":
                lean = RATE_LEAN if name == "interest_rate" else LEAN
                self.mean.features[DEFAULT, :, index] = lean * DIRECTIONS.get(name, 0)
        self.mean.time[:, :, 0] = (events / exposure.sum()).log()
        # Experts start from safer to riskier, which tells them apart and keeps their order across the ensemble.
        self.mean.time[DEFAULT, :, 0] += (torch.arange(count) - (count - 1) / 2) / max(count - 1, 1)

    def __call__(self, point: Tensor) -> tuple[Experts, Tensor]:
        standard = point * self.steps
        parts = standard.split([block.step.numel() for block in self.blocks])
        hazard, time, *own = (
            part.view(step.shape) @ axes for part, (axes, step) in zip(parts, self.blocks, strict=True)
        )
        gate = torch.zeros_like(hazard[:1])
        if own:
            hazard, time, gate = hazard + own[0], time + own[1], own[2]
        features = self.mean.features + torch.cat([hazard, gate])
        uncentred = features - (features @ self.centre)[..., None] * self.constant
        return Experts(uncentred, self.mean.time + time), standard.square().sum() / 2
