"""How and when loans may end. Default and repayment are competing risks: whichever comes first ends the loan."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lendfolio.loans.arrays import Floats


@dataclass(frozen=True)
class Lifetimes:
    """For each loan (row), the chance that it defaults or is repaid at each age (column 0 is month 1).

    A loan that runs to its term is repaid in that month, so a row of the two arrays together sums to one.
    """

    default: Floats
    repay: Floats

    @property
    def pd(self) -> Floats:
        """PD: the probability of default over the whole life."""
        return self.default.sum(axis=1)

    @property
    def running(self) -> Floats:
        """The chance of still running at the start of each month."""
        return np.cumsum((self.default + self.repay)[:, ::-1], axis=1)[:, ::-1]

    def hazards(self) -> tuple[Floats, Floats]:
        """Each month's chance of default and of repayment, given that the loan is running at its start."""
        running = np.maximum(self.running, 1e-30)
        return self.default / running, self.repay / running

    def stressed(self, factor: ArrayLike) -> "Lifetimes":
        """With the default hazard multiplied by `factor`, which broadcasts against loans × ages."""
        default, repay = self.hazards()
        repay_if_no_default = repay / np.maximum(1 - default, 1e-30)
        default = np.minimum(default * np.asarray(factor), 1)
        repay = np.minimum(repay_if_no_default, 1) * (1 - default)
        running = np.ones_like(default)
        running[:, 1:] = np.cumprod(1 - default - repay, axis=1)[:, :-1]
        return Lifetimes(running * default, running * repay)

    def given(self, months_paid: ArrayLike, default_chance: ArrayLike) -> "Lifetimes":
        """For running loans that got through `months_paid`, and if late have `default_chance` of paying no more.

        A loan that has outlived its term is treated as in its last month.
        """
        if not np.any(months_paid) and not np.any(default_chance):
            return self
        last = self.default.shape[1] - 1 - np.argmax((self.default + self.repay)[:, ::-1] > 0, axis=1)
        following = np.minimum(months_paid, last)[:, None]
        ages, late = np.arange(self.default.shape[1]), np.asarray(default_chance)[:, None]
        default, repay = self.default * (ages >= following), self.repay * (ages >= following)
        scale = (1 - late) / (default + repay).sum(axis=1, keepdims=True)
        return Lifetimes(default * scale + late * (ages == following), repay * scale)

    def __getitem__(self, rows: slice | np.ndarray) -> "Lifetimes":
        return Lifetimes(self.default[rows], self.repay[rows])
