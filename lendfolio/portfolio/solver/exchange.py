"""The last few notes, where there is no minimum stake, settled by dynamic programming.

A *step* adds a note to the rounded relaxation or gives one up, and an *exchange* is a set of steps. A step's regret is
how far its note's cost is on the wrong side of its price, and for any allowed choice

    cost ≥ the relaxation's bound + Σ regret of its steps.

So only a few steps of little regret can be part of a better one. They are considered in order of regret: every
exchange under way goes on both with and without the next step, and is dropped once it cannot beat the best so far.
The least that a dropped exchange could have cost is the bound that the search proves.
"""

from typing import NamedTuple

import numpy as np

from lendfolio.loans.arrays import Counts, Floats
from lendfolio.portfolio.solver.problem import Problem, Relaxation, Solution, Steps, doubtful_steps

# Limits on work. Reaching one weakens the bound, but leaves it true.
MOST_STEPS = 300
MOST_EXCHANGES = 5000

ENDLESS_REGRET = 1e100  # of the step after the last one: finite, so that exchanges can still be ranked


class _Exchanges(NamedTuple):
    """Where each exchange leaves the portfolio, or what each single step adds to that. Exchanges are the last axis."""

    surplus: Counts  # notes beyond the budget
    excess: Floats  # earnings above the target
    gap: Floats  # cost above the relaxation's bound
    regret: Floats
    over_caps: np.ndarray  # groups at risk × exchanges: notes beyond the cap
    taken: np.ndarray  # Python integers, with a bit for each step

    def branch(self, effects: "_Exchanges", step: int) -> "_Exchanges":
        """Each exchange without the step, and then each with it."""
        return _Exchanges(
            np.concatenate([self.surplus, self.surplus + effects.surplus[step]]),
            np.concatenate([self.excess, self.excess + effects.excess[step]]),
            np.concatenate([self.gap, self.gap + effects.gap[step]]),
            np.concatenate([self.regret, self.regret + effects.regret[step]]),
            np.concatenate([self.over_caps, self.over_caps + effects.over_caps[:, step, None]], axis=1),
            np.concatenate([self.taken, self.taken | effects.taken[step]]),
        )

    def keep(self, rows: Counts) -> "_Exchanges":
        kept: list[np.ndarray] = [field.take(rows, axis=-1) for field in self]
        return _Exchanges(*kept)

    def steps_to_go(self) -> Counts:
        """The fewest further steps that could meet the budget and the caps."""
        to_give_up = np.maximum(self.surplus, self.over_caps.max(axis=0, initial=0))
        to_add = to_give_up - self.surplus
        return to_give_up + to_add

    def undominated(self, rows: Counts) -> Counts:
        """Those of `rows` that no other with the same count of notes beats on both earnings and cost."""
        order = rows[np.lexsort((self.gap[rows], -self.excess[rows], self.surplus[rows]))]
        # Within a count, earnings now fall, so an exchange must be the cheapest so far. Each count's ranks are put
        # below all those of the count before, which lets one running minimum serve them all.
        cost_rank = np.argsort(np.argsort(self.gap[order], kind="stable")) - self.surplus[order] * len(order)
        return order[cost_rank == np.minimum.accumulate(cost_rank)]


class _Outcome(NamedTuple):
    steps: list[int]  # of the best exchange
    least_gap: float  # no allowed choice is nearer to the relaxation's bound


def best_exchange(problem: Problem, relaxed: Relaxation) -> Solution | None:
    """The best allowed choice that is found near the relaxation, if any."""
    n = np.round(relaxed.n).astype(np.int64)
    tolerance, rounded_gap = problem.tolerance(n), problem.cost(n) - relaxed.bound
    gap_to_beat = rounded_gap if problem.allows(n) else np.inf
    if gap_to_beat <= tolerance:
        return Solution(n, relaxed.bound)

    steps = doubtful_steps(problem, n, relaxed.price, MOST_STEPS)
    start, effects = _start_and_effects(problem, n, rounded_gap, steps)
    best = _search(start, effects, steps.beyond, gap_to_beat, tolerance)
    np.add.at(n, steps.loan[best.steps], steps.sign[best.steps])
    return Solution(n, min(relaxed.bound + best.least_gap, problem.cost(n))) if problem.allows(n) else None


def _start_and_effects(problem: Problem, n: Counts, gap: float, steps: Steps) -> tuple[_Exchanges, _Exchanges]:
    """The exchange of no steps, and what each step adds. Only groups that the steps could overfill are followed."""
    count = len(steps.loan)
    group_changes = np.zeros((len(problem.caps), count), np.int16)
    group_changes[problem.groups[:, steps.loan], np.arange(count)] = steps.sign
    over_caps = problem.use(n) - problem.caps
    at_risk = over_caps + (group_changes > 0).sum(axis=1) > 0

    start = _Exchanges(
        surplus=np.array([n.sum() - problem.notes]),
        excess=np.array([problem.excess @ n]),
        gap=np.array([gap]),
        regret=np.zeros(1),
        over_caps=over_caps[at_risk, None].astype(np.int16),
        taken=np.zeros(1, object),
    )
    effects = _Exchanges(
        surplus=steps.sign,
        excess=steps.sign * problem.excess[steps.loan],
        gap=steps.sign * problem.marginal(steps.k, steps.loan),
        regret=np.clip(steps.regret, 0, ENDLESS_REGRET),
        over_caps=group_changes[at_risk],
        taken=1 << np.arange(count, dtype=object),
    )
    return start, effects


def _search(exchanges: _Exchanges, effects: _Exchanges, beyond: float, best_gap: float, tolerance: float) -> _Outcome:
    """Look for an exchange with a gap below `best_gap`. `beyond` is the least regret of a step outside `effects`."""
    next_regret = np.append(effects.regret[1:], min(beyond, ENDLESS_REGRET))
    best_taken, least_dropped = 0, np.inf
    for step in range(len(effects.regret)):
        exchanges = exchanges.branch(effects, step)
        steps_to_go = exchanges.steps_to_go()
        is_balanced = steps_to_go == 0
        allowed_gaps = np.where(is_balanced & (exchanges.excess >= 0), exchanges.gap, np.inf)
        cheapest = allowed_gaps.argmin()
        if allowed_gaps[cheapest] < best_gap:
            best_gap, best_taken = allowed_gaps[cheapest], exchanges.taken[cheapest]

        # A balanced exchange can go on only by two more steps: one to add a note, and one to give a note up.
        gap_at_least = exchanges.regret + np.where(is_balanced, 2, steps_to_go) * next_regret[step]
        limit = best_gap - tolerance
        if len(gap_at_least) > MOST_EXCHANGES:
            limit = min(limit, np.partition(gap_at_least, MOST_EXCHANGES)[MOST_EXCHANGES])
        least_dropped = min(least_dropped, gap_at_least[gap_at_least >= limit].min(initial=np.inf))
        promising = np.flatnonzero(gap_at_least < limit)
        if not len(promising):
            break
        if not len(exchanges.over_caps):  # with a group at risk, a dearer exchange may be the only one that fits
            promising = exchanges.undominated(promising)
        exchanges = exchanges.keep(promising)
    else:  # the steps ran out with exchanges still under way
        least_dropped = min(least_dropped, exchanges.regret.min() + beyond)

    chosen = [step for step in range(best_taken.bit_length()) if best_taken >> step & 1]
    return _Outcome(chosen, min(best_gap, least_dropped))
