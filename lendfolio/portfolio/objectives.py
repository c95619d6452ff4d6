"""The ways to ask for a portfolio, each reduced to the one problem that the solver knows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lendfolio.errors import InfeasibleError
from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.hull import Best, best_on_hull
from lendfolio.portfolio.market import Market
from lendfolio.portfolio.solver.problem import TOLERANCE, Problem, Solution
from lendfolio.portfolio.solver.search import improve, most_notes, solve

ROUNDING = 1e-13  # lets half at 5% and half at 7% meet a target of 6%
RETURN_TOLERANCE = 1e-6
RISK_ROUNDING = 1e-12  # relative: lets a choice that is exactly at the risk limit pass


class Answer(NamedTuple):
    n: Counts
    measure: str
    value: float
    bound: float  # the best that any allowed choice could do on that measure


def aiming(problem: Problem, excess: Floats) -> Problem:
    return replace(problem, excess=excess + ROUNDING)


def fitted(problem: Problem) -> tuple[Problem, Counts]:
    """The problem for the largest sum that fits, and one way to invest it."""
    n = most_notes(problem)
    if problem.own and not n.any():
        raise InfeasibleError("No orders meet your constraints together with the other limits. Loosen one of them.")
    return replace(problem, notes=int(n.sum())), n


def highest(problem: Problem, gains: Floats, known: Counts) -> tuple[Counts, float]:
    """The choice with the highest mean of `gains`, and a bound on that mean."""
    slack = RETURN_TOLERANCE * problem.notes / 10
    linear = replace(problem, variance=0 * gains, loading=None, reward=gains, slack=slack)
    n, bound = improve(linear, known)
    return n, -bound / problem.notes


def least_variance(market: Market, found: Solution) -> Answer:
    variance = market.problem.added_variance(found.n)
    held, unit = market.held_variance, market.settings.note**2
    return Answer(found.n, "variance", (held + variance) * unit, (held + min(max(found.bound, 0), variance)) * unit)


def top_return(market: Market, problem: Problem, known: Counts) -> Answer:
    """The highest return, and among equals the least risk."""
    n, bound = highest(problem, market.returns, known)
    n = improve(aiming(problem, market.returns - problem.mean(market.returns, n)), n, near=n).n
    return Answer(n, "return", problem.mean(market.returns, n), bound)


def most_return(market: Market, problem: Problem, safest: Counts, max_risk: float) -> Answer:
    """Bisect on the target, from a choice that is within the limit."""
    returns, allowed = market.returns, (max_risk * (market.held + problem.notes)) ** 2 - market.held_variance
    allowed += RISK_ROUNDING * abs(allowed)
    top = top_return(market, problem, safest)
    if problem.added_variance(top.n) <= allowed:
        return top
    best, low, high, bound = safest, problem.mean(returns, safest), top.value, top.bound
    near = safest
    while high - low > RETURN_TOLERANCE:
        target = (low + high) / 2
        found = improve(aiming(problem, returns - target), top.n, near)
        near = found.n
        if problem.added_variance(found.n) <= allowed:
            best, low = found.n, max(problem.mean(returns, found.n), target)
        else:
            high, bound = target, target if found.bound > allowed else bound
    return Answer(best, "return", problem.mean(returns, best), bound)


def best_sharpe(market: Market, problem: Problem, top: Answer) -> Answer:
    owed = market.settings.risk_free * (market.held + problem.notes) - market.held_gain
    best = best_on_hull(
        problem,
        market.returns,
        Best(top.n, top.value, top.bound),
        score=lambda gain, variance: (gain - owed) / np.sqrt(max(market.held_variance + variance, 1e-30)),
        worth_seeking=lambda ratio: ratio * (1 + TOLERANCE),
    )
    return Answer(best.n, "Sharpe ratio", best.value, best.bound)


def on_target(problem: Problem, excess: Floats) -> tuple[Solution | None, Counts]:
    """The least variance that meets the target with the largest sum that fits, or else the choice nearest to it."""
    if found := solve(aiming(problem, excess)):
        return found, found.n
    problem, known = fitted(problem)
    nearest, _ = highest(problem, excess, known)
    aimed = aiming(problem, excess)
    return solve(aimed, nearest if aimed.allows(nearest) else None), nearest
