"""Gaussian kernel regression on one number, in time linear in the number of loans."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lendfolio.loans.arrays import Floats

NODES_PER_BANDWIDTH = 16
LATTICE_PER_BANDWIDTH = 16
DENSE_MASS = 20  # loans' worth of weight, above which the curve is smooth enough to interpolate
SEARCH_BINS = 512
CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Kernel:
    """m(x) = Σ_j K((x − x_j) / h) y_j / Σ_j K((x − x_j) / h), for several y at once.

    The past is cut into narrow bins, and each loan is shared between the lowest and the highest x in its bin. Lone
    loans, ties and the edges of the range therefore stay exact, and a far outlier costs one node, not a longer grid.
    """

    bandwidth: float
    nodes: Floats
    sums: Floats  # nodes × (1 + targets): the loans at each node, then the sum of each target
    prior: float = 0.0  # average loans that stand beside every x, so that a few neighbours' luck counts for little

    @classmethod
    def fit(cls, x: Floats, targets: Floats, bandwidth: float | None = None, prior: float = 0.0) -> Self:
        """`targets` is loans × targets. The bandwidth is chosen for the first."""
        bandwidth = bandwidth or choose_bandwidth(x, targets[:, 0])
        ordered = np.sort(x)
        cells = np.floor(ordered * (NODES_PER_BANDWIDTH / bandwidth))
        edge = np.flatnonzero(np.diff(cells))
        nodes = np.unique(np.r_[ordered[0], ordered[edge], ordered[edge + 1], ordered[-1]])
        position = np.interp(x, nodes, np.arange(nodes.size))
        below = position.astype(int)
        above = position - below
        sums = [
            np.bincount(below, y * (1 - above), nodes.size) + np.bincount(below + 1, y * above, nodes.size + 1)[:-1]
            for y in (1, *targets.T)
        ]
        return cls(float(bandwidth), nodes, np.column_stack(sums), prior)

    def predict(self, x: Floats) -> Floats:
        """Loans × targets. Far from every past loan, it tends to the nearest ones' mean, or with a prior to all."""
        smooth, totals = self._smooth(x), self.sums.sum(axis=0)
        doubt = self.prior / (smooth[:, :1] + self.prior) if self.prior else 0
        return smooth[:, 1:] + doubt * (totals[1:] / totals[0] - smooth[:, 1:])

    def leave_one_out(self, x: Floats, targets: Floats) -> Floats:
        """What each of the fitted loans would get from the others. One with no neighbours gets the overall mean."""
        smooth = self._smooth(x)
        mass, stray = smooth[:, :1], max(self.prior, 0.01)
        return (mass * smooth[:, 1:] - targets + stray * targets.mean(axis=0)) / (np.maximum(mass - 1, 0) + stray)

    def _smooth(self, x: Floats) -> Floats:
        # The lattice is fixed, so a loan's value does not depend on which others are valued with it.
        step = self.bandwidth / LATTICE_PER_BANDWIDTH
        cells = np.unique(np.floor(x / step))
        lattice = np.union1d(cells, cells + 1) * step
        smooth = np.zeros((x.size, self.sums.shape[1]))
        if x.size:
            smooth = np.column_stack([np.interp(x, lattice, column) for column in self._exact(lattice).T])
        thin = smooth[:, 0] < DENSE_MASS
        smooth[thin] = self._exact(x[thin])
        return smooth

    def _exact(self, x: Floats) -> Floats:
        """The kernel's mass at each x, then the weighted mean of each target."""
        result = np.empty((x.size, self.sums.shape[1]))
        at_once = max(1, CELLS_AT_ONCE // self.nodes.size)
        for start in range(0, x.size, at_once):
            rows = slice(start, start + at_once)
            exponent = np.square((x[rows, None] - self.nodes) / (self.bandwidth * np.sqrt(2)))
            nearest = exponent.min(axis=1, keepdims=True)
            totals = np.exp(np.maximum(nearest - exponent, -100)) @ self.sums
            result[rows] = totals / totals[:, :1]
            result[rows, :1] = totals[:, :1] * np.exp(-nearest)
        return result


def choose_bandwidth(x: Floats, y: Floats) -> float:
    """The bandwidth with the least leave-one-out squared error, found by convolving bins."""
    # Far outliers would leave the bins too coarse for everyone else.
    low, high = np.quantile(x, [0.01, 0.99])
    if low == high:
        low, high = x.min(), x.max()
    inside = np.clip(x, 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low)
    width = np.ptp(inside) / (SEARCH_BINS - 1)
    if width == 0:
        return 1.0
    bins, y = np.rint((inside - inside.min()) / width).astype(int), y - y.mean()
    count, total, squares = (np.bincount(bins, weights, SEARCH_BINS) for weights in (None, y, y * y))
    spectra = np.fft.rfft([count, total], 2 * SEARCH_BINS)[:, None]
    distance = np.fft.fftfreq(2 * SEARCH_BINS, 1 / (2 * SEARCH_BINS))

    def best(candidates: Floats) -> float:
        kernels = np.fft.rfft(np.exp(-0.5 * np.minimum(distance / candidates[:, None], 12) ** 2))
        mass, weighted = np.fft.irfft(spectra * kernels)[..., :SEARCH_BINS]
        # Σ (y_i − (weighted − y_i) / others)² over each bin. A trace of weight at the mean keeps lone loans finite.
        others = np.maximum(mass - 1, 0) + 1e-4
        error = ((others + 1) ** 2 * squares - 2 * (others + 1) * weighted * total + count * weighted**2) / others**2
        return float(candidates[np.argmin(error.sum(axis=1))])

    rough = best(np.geomspace(3, SEARCH_BINS, 16))
    return float(width * best(rough * np.geomspace(1 / 1.4, 1.4, 13)))
