"""What is believed about the experts before the book is seen, in coordinates that make fitting quick.

The weights are a prior mean plus independent Gaussian parts: some that all experts share and, if there are several
experts, each one's own offsets and its gate. A part with prior standard deviations S is written as

    weights = S V z,   z = step × point,   penalty = |z|² / 2,

where V diag(d) Vᵀ = S M S, and M holds the second moments of the part's inputs. V only rotates, so z is standard normal
under the prior. The curvature of a hazard model's log-likelihood is about its events times M, so that of the
penalised loss in z is about events × d + 1. With step = 1 / √(events × d + 1), it is about 1 in every direction of the
optimiser's point.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lendfolio.risk.constraints import Constraints
from lendfolio.risk.design import Design
from lendfolio.risk.encoder import MANY_LEVELS
from lendfolio.risk.experts import DEFAULT, PREPAY, RISKS, Experts
from lendfolio.risk.inputs import DIRECTIONS
from lendfolio.risk.training_set import TrainingSet

# Standard deviations of the weights, in log hazard, by kind of column or curve. A kind that is left out has no weight.
# A small book stays near the prior, and a large one overrules it.
SHARED_FEATURES = {"slope": 0.08, "missing": 0.25, "level": 0.3, "cliff": 0.3}  # `Freedom` has that of the bends
SHARED_TIME = {"level": 3.0, "age": 0.15, "term": 0.1}  # the baseline hazard has those of its shifts
OWN_FEATURES = {"slope": 0.025}
OWN_TIME = {"age": 0.1}
GATE = {"slope": 0.05, "cluster": 0.2}
HIDDEN = {"slope": 0.05, "level": 0.05, "cluster": 0.05, "constant": 0.3}

# The share of what was known at listing that goes stale in a month, for each risk, and the spread of its log.
FADING, FADING_SPREAD = (0.005, 0.015), 0.7
# Prior means of the rise in the log prepayment hazard over each stretch of the term: a small balance is easy to repay.
SEASONING = (0.5, 0.3, 0.3, 0.2)

MANY_LEVELS_SPREAD = 0.5  # as a share of another category's

# Prior means of the default slopes. The platform's rate carries most, which is what a book with few defaults needs.
LEAN, RATE_LEAN = 0.08, 0.2

MOMENT_LOANS = 4000  # the moments only choose the coordinates and the centre, so a sample will do
HIDDEN_EVIDENCE, FADING_EVIDENCE = 0.4, 0.01  # as shares of the events
HIDDEN_START = 1.0  # the spread of the hidden units' first point
GATE_EVIDENCE = 0.5  # as a share of the defaults behind an expert's own offsets


class Freedom(NamedTuple):
    """How far a book may shape the model. A small one cannot see how the fragile borrowers drop out over the years."""

    bend_spread: float
    gap: float  # in log default hazard, from the safest expert to the riskiest
    level_spread: float  # of each expert's own level
    rarity: float  # the log odds against the riskiest expert, beside the safest
    odds_spread: float


GUIDED = Freedom(bend_spread=0.03, gap=3.0, level_spread=0.2, rarity=1.2, odds_spread=0.15)
FREE = Freedom(bend_spread=0.08, gap=1.0, level_spread=1.0, rarity=0.0, odds_spread=0.5)


class Choice(NamedTuple):
    experts: int = 2
    penalty: float = 1.0  # divides the prior variance of the feature weights
    units: int = 0  # of the hidden layer: an even number

    @property
    def freedom(self) -> Freedom:
        return FREE if self.units else GUIDED


class Part(Enum):
    SHARED_FEATURES = auto()
    SHARED_TIME = auto()
    FADING = auto()
    HIDDEN = auto()
    OWN_FEATURES = auto()
    OWN_TIME = auto()
    GATE = auto()


class Block(NamedTuple):
    """The coordinates of one part."""

    axes: Tensor  # (S V)ᵀ: directions × inputs
    step: Tensor  # risks × experts × directions

    @classmethod
    def whitening(cls, second_moments: Tensor, events: Tensor, spread: Tensor) -> "Block":
        """`events` is risks × experts. An input whose `spread` is zero gets no direction."""
        free = spread > 0
        scaled_moments = (second_moments * spread * spread[:, None])[free][:, free]
        eigenvalues, eigenvectors = torch.linalg.eigh(scaled_moments.double())
        rotation = torch.zeros(len(eigenvalues), len(spread))
        rotation[:, free] = eigenvectors.T.float()
        curvature = events[..., None] * eigenvalues.clamp(min=0).float() + 1
        return cls(axes=rotation * spread, step=curvature.rsqrt())

    def weights(self, standard: Tensor) -> Tensor:
        """Risks × experts × inputs, from this part's stretch of z."""
        return standard.view(self.step.shape) @ self.axes


class Prior:
    """Maps a point of the optimiser to experts and their penalty. The origin is the prior mean."""

    def __init__(self, data: TrainingSet, choice: Choice) -> None:
        sample, exposure, events = data.sample(MOMENT_LOANS), data.exposure(), data.events()[:, None]
        # Features are centred while fitting, so that a slope does not move the baseline hazard's level.
        self.is_constant = torch.tensor([float(kind == "constant") for _, kind in data.design.columns])
        self.centre = sample.mean(1) * (1 - self.is_constant)
        centred, curves = sample - self.centre[:, None], data.curves.flatten(1).cpu()
        feature_moments = centred @ centred.T / centred.shape[1]
        time_moments = (curves * exposure) @ curves.T / exposure.sum()

        self.blocks = _blocks(data.design, choice, feature_moments, time_moments, events)
        self.steps = torch.cat([block.step.flatten() for block in self.blocks.values()])
        self.mean = _mean(data.design, choice, crude_hazards=events / exposure.sum())
        shared = self.blocks[Part.SHARED_FEATURES]
        self.constraints = Constraints.of(data.design, self.mean.features[:RISKS, 0], shared.axes.T * shared.step)

    def __call__(self, point: Tensor) -> tuple[Experts, Tensor]:
        standard = point * self.steps
        weights = {part: self.blocks[part].weights(stretch) for part, stretch in self._stretches(standard).items()}
        hazard, time = weights[Part.SHARED_FEATURES], weights[Part.SHARED_TIME]
        if Part.GATE in weights:
            hazard, time, gate = hazard + weights[Part.OWN_FEATURES], time + weights[Part.OWN_TIME], weights[Part.GATE]
        else:
            gate = torch.zeros_like(hazard[:1])
        experts = Experts(
            features=self._uncentred(self.mean.features + torch.cat([hazard, gate])),
            hidden=self._uncentred(weights[Part.HIDDEN][0]),
            time=self.mean.time + time,
            fading=self.mean.fading * weights[Part.FADING].flatten().exp(),
        )
        return experts, standard.square().sum() / 2 + self.constraints.beside(experts.hidden).penalty(point)

    def start(self, seed: int) -> np.ndarray:
        """The prior mean, but for the hidden units: at zero they would have no gradient."""
        point = torch.zeros(len(self.steps))
        self._stretches(point)[Part.HIDDEN].normal_(0, HIDDEN_START, generator=torch.Generator().manual_seed(seed))
        return point.double().numpy()

    def allowed(self, point: Tensor) -> Experts:
        """The nearest experts that keep to the known directions."""
        return self(self.constraints.beside(self(point)[0].hidden).nearest(point))[0]

    def _stretches(self, point: Tensor) -> dict[Part, Tensor]:
        return dict(zip(self.blocks, point.split([block.step.numel() for block in self.blocks.values()]), strict=True))

    def _uncentred(self, weights: Tensor) -> Tensor:
        """w · (x − centre) = w · x − w · centre, so the constant's weight takes up the centring."""
        return weights - (weights @ self.centre)[..., None] * self.is_constant


def _blocks(
    design: Design, choice: Choice, feature_moments: Tensor, time_moments: Tensor, events: Tensor
) -> dict[Part, Block]:
    """In the order in which they lie in the optimiser's point."""
    has_many_levels = {name for name, levels in design.encoder.levels.items() if len(levels) > MANY_LEVELS}
    cut = torch.tensor([MANY_LEVELS_SPREAD if name in has_many_levels else 1.0 for name, _ in design.columns])
    # A feature whose direction is known has only shared weights, which `Constraints` holds to it.
    own_cut = cut * torch.tensor([name not in design.encoder.directions for name, _ in design.columns])

    def on_features(spreads: dict[str, float], evidence: Tensor, cut: Tensor) -> Block:
        spread = torch.tensor([spreads.get(kind, 0.0) for _, kind in design.columns]) * cut / choice.penalty**0.5
        return Block.whitening(feature_moments, evidence, spread)

    def on_time(spreads: dict[str, float], evidence: Tensor, shifts: Tensor | float = 0) -> Block:
        spread = torch.tensor([spreads.get(kind, 0.0) for kind in design.baseline.kinds]) + shifts
        return Block.whitening(time_moments, evidence, spread)

    shared = {
        Part.SHARED_FEATURES: on_features(SHARED_FEATURES | {"bend": choice.freedom.bend_spread}, events, cut),
        Part.SHARED_TIME: on_time(SHARED_TIME, events, torch.from_numpy(design.baseline.shift_spreads)),
        Part.FADING: Block.whitening(torch.ones(1, 1), events * FADING_EVIDENCE, torch.tensor([FADING_SPREAD])),
        Part.HIDDEN: on_features(HIDDEN, events[DEFAULT].expand(1, choice.units) * HIDDEN_EVIDENCE, cut),
    }
    if choice.experts == 1:
        return shared
    # No loan says which expert it followed, so an offset has far less evidence than its share of the events.
    own_events = events.expand(RISKS, choice.experts) / choice.experts**2
    gate_events = own_events[DEFAULT, None] * GATE_EVIDENCE
    return shared | {
        Part.OWN_FEATURES: on_features(OWN_FEATURES, own_events, own_cut),
        Part.OWN_TIME: on_time(OWN_TIME | {"level": choice.freedom.level_spread}, own_events),
        Part.GATE: on_features(GATE | {"constant": choice.freedom.odds_spread}, gate_events, own_cut),
    }


def _mean(design: Design, choice: Choice, crude_hazards: Tensor) -> Experts:
    """Baseline hazards at the book's events per month of exposure, and default slopes that lean the usual way."""
    experts, freedom = choice.experts, choice.freedom
    features = torch.zeros(RISKS + 1, experts, len(design.columns))  # the gate follows the risks
    for index, (name, kind) in enumerate(design.columns):
        if kind == "slope":
            lean = RATE_LEAN if name == "interest_rate" else LEAN
            features[DEFAULT, :, index] = lean * DIRECTIONS.get(name, 0)

    time, level = torch.zeros(RISKS, experts, len(design.baseline.kinds)), design.baseline.kinds.index("level")
    time[:, :, level] = crude_hazards.log()
    # Experts run from safer to riskier, which tells them apart and keeps their order across the ensemble.
    order = (torch.arange(experts) - (experts - 1) / 2) / max(experts - 1, 1)
    features[-1, :, -1] = -freedom.rarity * order  # the gate's constant
    offsets = freedom.gap * order
    time[DEFAULT, :, level] += offsets - (features[-1, :, -1].softmax(0) @ offsets.exp()).log()
    time[PREPAY, :, np.array(design.baseline.kinds) == "term"] = torch.tensor(SEASONING)
    return Experts(features, torch.zeros(0, len(design.columns)), time, torch.tensor(FADING))
