"""The portfolio, stated in cvxpy. The fast solver is tested against this, and a user's constraints are added to it."""

from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from lendfolio.portfolio.solver.problem import Problem


class Programme(NamedTuple):
    notes: cp.Variable  # to buy of each loan
    cost: cp.Expression  # to minimise
    limits: list[cp.Constraint]
    aims: list[cp.Constraint]


def programme(problem: Problem) -> Programme:
    """`cp.Problem(cp.Minimize(cost), limits + aims)` is a mixed-integer quadratic programme, which SCIP solves."""
    notes = cp.Variable(len(problem.room), integer=True, bounds=[0, problem.room])

    # The variance that the orders add to the account: each loan's own luck, and the factor that all loans share.
    cost = problem.variance @ (cp.square(notes) + cp.multiply(2 * problem.held, notes)) - problem.reward @ notes
    if problem.loading is not None:
        exposure = problem.loading @ notes
        cost += cp.square(exposure) + 2 * problem.held_exposure * exposure

    limits = []
    if problem.least.max() > 1:  # an order is at least the minimum stake
        chosen = cp.Variable(len(problem.room), boolean=True)
        limits += [notes >= cp.multiply(problem.least, chosen), notes <= cp.multiply(problem.room, chosen)]
    if len(problem.caps):
        limits.append(_members(problem) @ notes <= problem.caps)
    if problem.own:
        limits += problem.own(notes)

    scale = np.abs(problem.excess).max() or 1.0  # so that a solver's tolerance is small beside a rate
    aims = [cp.sum(notes) == problem.notes, (problem.excess / scale) @ notes >= 0]
    return Programme(notes, cost, limits, aims)


def _members(problem: Problem) -> sparse.csr_array:
    """Groups × loans: one where the loan is in the group."""
    kinds, loans = problem.groups.shape
    places = problem.groups.ravel(), np.tile(np.arange(loans), kinds)
    return sparse.csr_array((np.ones(kinds * loans), places), (len(problem.caps), loans))
