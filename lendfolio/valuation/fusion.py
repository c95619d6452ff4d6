"""Expected return and risk from several kernels, one for each source of information."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from lendfolio.loans.arrays import Floats
from lendfolio.valuation.card import SourceProfile
from lendfolio.valuation.kernel import Kernel

# Each source, and the column that holds its number.
SOURCES = {"borrower": "pd", "value": "implied_return", "investors": "composition", "backers": "backing"}
MIN_PAST_LOANS = 30
USUAL_CORRECTION = 0.01  # how far the implied return is usually off; a larger correction needs the evidence


class Source(NamedTuple):
    kernel: Kernel
    correlation: float  # of its number with past returns
    weight: float
    span: tuple[float, float]  # where nearly all past loans lie


@dataclass(frozen=True)
class Valuer:
    """Values a loan by the past loans that resemble it. There are three ways to fuse the sources.

    - `correlation`: each kernel averages past returns, and counts in proportion to |correlation with them|.
    - `fitted`: the same, with non-negative weights fitted to the leave-one-out predictions.
    - `residual`: each kernel averages only what past loans earned above their implied return, and fitted weights add
      those corrections to the loan's own. Smoothing then cannot flatten the best and the worst loans.
    """

    fusion: str
    sources: dict[str, Source]
    level: float  # the mean of what the kernels average
    error: float  # leave-one-out mean squared error

    @classmethod
    def fit(cls, past: pl.DataFrame, fusion: str = "residual", sources: Sequence[str] = tuple(SOURCES)) -> Self:
        """`past` has the sources' columns, `implied_variance`, and each loan's `return` and `return_variance`."""
        earned = past["return"].to_numpy()
        outcome = earned - past["implied_return"].to_numpy() if fusion == "residual" else earned
        targets = [outcome, outcome**2 + past["return_variance"].to_numpy()]
        if fusion == "residual":
            targets.append(past["implied_variance"].to_numpy())
        prior = float(outcome.var()) / USUAL_CORRECTION**2 if fusion == "residual" else 0.0
        level, found, held_out = float(outcome.mean()), {}, []
        for name in sources:
            x, known = _numbers(past, name)
            if known.sum() < min(MIN_PAST_LOANS, past.height):
                continue
            seen = np.column_stack(targets)[known]
            kernel = Kernel.fit(x[known], seen, prior=prior)
            correlation = (
                np.corrcoef(x[known], earned[known])[0, 1] if np.ptp(x[known]) and np.ptp(earned[known]) else 0
            )
            low, high = np.quantile(x[known], [0.002, 0.998])
            found[name] = Source(kernel, float(correlation), 0.0, (float(low), float(high)))
            held_out.append(np.zeros(past.height))
            held_out[-1][known] = kernel.leave_one_out(x[known], seen)[:, 0] - level

        predictions = np.column_stack(held_out)
        if fusion == "correlation":
            weights = np.abs([source.correlation for source in found.values()])
        else:
            weights = _fitted_weights(predictions, outcome - level)
        if fusion != "residual":
            weights = (weights + 1e-12) / (weights + 1e-12).sum()
        found = {name: found[name]._replace(weight=float(weight)) for name, weight in zip(found, weights, strict=True)}
        return cls(fusion, found, level, float(np.mean((outcome - level - predictions @ weights) ** 2)))

    def predict(self, loans: pl.DataFrame) -> tuple[Floats, Floats]:
        """Expected return and risk. A source that a loan lacks, such as its bids, is left out for that loan."""
        smoothed, weights = {}, {}
        for name, source in self.sources.items():
            x, known = _numbers(loans, name)
            # Beyond the past, the nearest few loans' luck would become the correction for a whole listing.
            x = np.clip(x, *source.span) if self.fusion == "residual" else x
            smoothed[name] = np.zeros((loans.height, source.kernel.sums.shape[1] - 1))
            smoothed[name][known] = source.kernel.predict(x[known])
            weights[name] = source.weight * known[:, None]
        fused = np.sum([weights[name] * smoothed[name] for name in smoothed], axis=0)
        total = np.sum(list(weights.values()), axis=0)
        if self.fusion != "residual":
            mean, square = (fused / total).T
            return mean, np.sqrt(np.maximum(square - mean**2, 0))
        # Loans of like `pd` show how far the real spread of returns stands from the implied one.
        surprise, square, implied = next(iter(smoothed.values())).T
        variance = loans["implied_variance"].to_numpy() * np.maximum(square - surprise**2, 0) / implied
        correction = self.level + fused[:, 0] - self.level * total[:, 0]
        return loans["implied_return"].to_numpy() + correction, np.sqrt(variance)

    def summary(self) -> list[SourceProfile]:
        """Each source's figures, with its curve for a chart."""
        return [
            {
                "source": name,
                "bandwidth": kernel.bandwidth,
                "correlation": correlation,
                "weight": weight,
                "x": np.linspace(*span, 50).tolist(),
                "curve": kernel.predict(np.linspace(*span, 50))[:, 0].tolist(),
            }
            for name, (kernel, correlation, weight, span) in self.sources.items()
        ]

    def state(self) -> dict[str, Any]:
        sources = {name: {**source._asdict(), "kernel": vars(source.kernel)} for name, source in self.sources.items()}
        return {**vars(self), "sources": sources}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        sources = {name: Source(**{**s, "kernel": Kernel(**s["kernel"])}) for name, s in state["sources"].items()}
        return cls(**{**state, "sources": sources})


def _numbers(loans: pl.DataFrame, source: str) -> tuple[Floats, np.ndarray]:
    x = loans.get_column(SOURCES[source], default=pl.Series([None]).new_from_index(0, loans.height))
    values = x.cast(pl.Float64).to_numpy()
    return values, np.isfinite(values)


def _fitted_weights(predictions: Floats, outcome: Floats) -> Floats:
    """Between zero and one, and shrunk by what chance alone would give a kernel whose bandwidth was tuned."""
    from scipy.optimize import lsq_linear

    gram, moments = predictions.T @ predictions, predictions.T @ outcome
    root = np.linalg.cholesky(gram + (2 * outcome.var() + 1e-12) * np.eye(len(gram)))
    return lsq_linear(root.T, np.linalg.solve(root, moments), bounds=(0, 1), method="bvls").x
