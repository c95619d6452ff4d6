"""Everything that an expert sees of a loan."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import torch

from lendfolio.loans.lifetimes import Lifetimes
from lendfolio.risk.baseline import BaselineHazard
from lendfolio.risk.cliffs import Cliffs
from lendfolio.risk.clusters import Clusters
from lendfolio.risk.encoder import Column, Encoder
from lendfolio.risk.experts import Experts, as_lifetimes, single_threaded, survival


@dataclass(frozen=True)
class Design:
    encoder: Encoder
    clusters: Clusters
    baseline: BaselineHazard
    cliffs: Cliffs = field(default_factory=Cliffs)

    @cached_property
    def columns(self) -> list[Column]:
        cliffs, clusters = [Column("", "cliff")] * len(self.cliffs), [Column("", "cluster")] * len(self.clusters)
        return [*self.encoder.columns, *cliffs, *clusters, Column("", "constant")]

    @cached_property
    def gate_clusters(self) -> Clusters:
        """The clusters as the gate sees them: marginalised over the features whose direction is known.

        A posterior rises and falls along a feature, and would carry PD with it, against that direction.
        """
        clusters, names = self.clusters, list(self.encoder.numbers)
        free = [place for place, slope in enumerate(clusters.slopes) if names[slope] not in self.encoder.directions]
        if len(free) == len(clusters.slopes):
            return clusters
        covariances = np.linalg.inv(clusters.precision_factors @ clusters.precision_factors.transpose(0, 2, 1))
        factors = np.linalg.cholesky(np.linalg.inv(covariances[:, free][:, :, free]))
        return Clusters([clusters.slopes[place] for place in free], clusters.weights, clusters.means[:, free], factors)

    def matrix(self, loans: pl.DataFrame) -> np.ndarray:
        """Columns × loans: the encoded features, the cliffs, the cluster posteriors and a constant."""
        return self.completed(self.encoder.transform(self.encoder.table(loans)))

    def completed(self, encoded: np.ndarray) -> np.ndarray:
        """`matrix`, from features that are already encoded."""
        constant = np.ones((1, encoded.shape[1]), np.float32)
        return np.vstack([encoded, self.cliffs.indicators(encoded), self.gate_clusters.posteriors(encoded), constant])

    def lifetimes(self, loans: pl.DataFrame, members: list[Experts], member: np.ndarray | None = None) -> Lifetimes:
        """The mean of the members' answers, or for each loan the answer of the `member` named for it."""
        with single_threaded():
            terms, issued, of_loan = self.baseline.cohorts(loans)
            design, curves, cohort = map(
                torch.from_numpy, (self.matrix(loans), self.baseline.curves(terms, issued), of_loan)
            )
            running = torch.zeros(loans.height, 2 * curves.shape[-1])
            for index, experts in enumerate(members):
                if member is None:
                    running.add_(survival(experts, design, curves, cohort), alpha=1 / len(members))
                else:
                    rows = torch.from_numpy(np.flatnonzero(member == index))
                    running[rows] = survival(experts, design.index_select(1, rows), curves, cohort[rows])
            return as_lifetimes(running, terms[of_loan])

    def state(self) -> dict[str, Any]:
        parts = {"encoder": self.encoder.state(), "clusters": self.clusters.state()}
        return parts | {"baseline": asdict(self.baseline), "cliffs": asdict(self.cliffs)}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        encoder, clusters = Encoder.restore(state["encoder"]), Clusters(**state["clusters"])
        return cls(encoder, clusters, BaselineHazard(**state["baseline"]), Cliffs(**state["cliffs"]))
