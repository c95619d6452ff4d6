"""Choosing orders from simulated scores, against HiGHS and SCIP solving the whole problem through cvxpy."""

import multiprocessing
import time
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness import Row, Timing, timed
from lendfolio.portfolio import PortfolioSettings, choose
from lendfolio.portfolio.risk import Loadings

CASES = [
    (172, 500),
    (172, 15_000),
    *((listings, budget) for listings in (2000, 100_000) for budget in (500, 15_000, 5e6)),
]
QUICK_CASES = [(172, 15_000), (2000, 15_000)]
CAPS: dict[str, Any] = {"grade_cap": 0.3, "term_cap": 0.7, "purpose_cap": 0.4, "state_cap": 0.15}
PEER_GAP = 0.005  # the peers may stop as soon as they prove this much
PEER_SECONDS = 3.0
PEER_PATIENCE = 15  # a peer is stopped after PEER_SECONDS, or this many times our own time if that is longer
PEER_TANGENTS = 100  # from the least exposure to the most, each a fixed multiple of the one before
MOST_VARIABLES = 3_000_000  # beyond this, building HiGHS's model alone takes gigabytes


def measure(quick: bool) -> list[Row]:
    return [
        _compare(simulated_scores(listings), PortfolioSettings(budget=budget, **caps))
        for listings, budget in (QUICK_CASES if quick else CASES)
        for caps in ({}, CAPS)
    ]


def simulated_scores(count: int) -> pl.DataFrame:
    """Return and risk rise together with a hidden quality, which also sets the grade and leans on the term."""
    rng = np.random.default_rng(0)
    quality = rng.beta(2, 4, count)
    scores = pl.DataFrame(
        {
            "loan_id": np.arange(count).astype(str),
            "expected_return": 0.03 + 0.06 * quality + rng.normal(0, 0.015, count),
            "risk": (0.06 + 0.25 * quality) * rng.lognormal(0, 0.15, count),
            "available": 25.0 * rng.integers(4, 800, count),
            "grade": np.array(list("ABCDEFG"))[np.minimum(8 * quality, 6).astype(int)],
            "term_months": np.where(rng.random(count) < quality, 60, 36),
            "purpose": rng.zipf(1.8, count).clip(1, 12).astype(str),
            "state": (rng.zipf(1.3, count) % 50).astype(str),
        }
    )
    pd = (0.02 + 0.35 * quality) * rng.lognormal(0, 0.15, count)
    return scores.with_columns(
        pd=pd,
        default_loss=0.85 * scores["risk"] / np.sqrt(pd * (1 - pd)),  # the rest of the risk is in the timing
        hazard_error=np.where(scores["term_months"] == 60, 0.15, 0.03),
    )


def _compare(scores: pl.DataFrame, settings: PortfolioSettings) -> Row:
    ours = timed(lambda: choose(scores, settings).summary["optimality"], repeats=5)
    solvers = ["HiGHS", "SCIP"] if _room(scores, settings).sum() <= MOST_VARIABLES else ["SCIP"]
    limit, peers = max(PEER_SECONDS, PEER_PATIENCE * ours.seconds), {}
    for solver in solvers:
        peers[solver] = _peer(solver.upper(), scores, settings, limit)
        limit = peers[solver].seconds  # only the faster one matters
    name = min(peers, key=lambda solver: (peers[solver].result is None, peers[solver].seconds))
    peer, quality = peers[name], f"variance proven within {ours.result['gap']:.2%}; "
    if peer.result:
        quality += f"{ours.result['value'] / peer.result - 1:+.2%} against the peer's"
    else:
        name, quality = ", ".join(solvers), quality + "no peer had finished, so the speed-up is a floor"
    quality += "" if "HiGHS" in solvers else "; too large for HiGHS"
    step = "invest, with group caps" if settings.group_caps else "invest"
    return Row(step, f"{scores.height:,} listings, ${settings.budget:,.0f}", ours, f"cvxpy + {name}", peer, quality)


def _peer(solver: str, scores: pl.DataFrame, settings: PortfolioSettings, limit: float) -> Timing:
    """In a process of its own, as no solver's time limit covers cvxpy's work. The result is None if time ran out."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_solve_and_send, args=(solver, scores, settings, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()  # its imports are done
        answer = timed(lambda: ours.recv() if ours.poll(limit) else (limit, None))
    finally:
        process.kill()
        process.join()
    seconds, variance = answer.result
    return Timing(seconds, answer.megabytes, variance)


def _solve_and_send(solver: str, scores: pl.DataFrame, settings: PortfolioSettings, parent: Connection) -> None:
    whole_problem(solver, scores.head(30), PortfolioSettings(budget=100, target_return=0))
    parent.send("ready")
    start = time.perf_counter()
    variance = whole_problem(solver, scores, settings)
    parent.send((time.perf_counter() - start, variance))


def _room(scores: pl.DataFrame, settings: PortfolioSettings) -> np.ndarray:
    return (np.minimum(scores["available"].to_numpy(), settings.loan_cap) // settings.note).astype(int)


def whole_problem(solver: str, scores: pl.DataFrame, settings: PortfolioSettings, gap: float = PEER_GAP) -> float:
    """The least variance.

    SCIP takes the quadratic. HiGHS, which cannot, has a binary for each note of each loan, and tangents for the square
    of the common part.
    """
    import warnings

    import cvxpy as cp
    from scipy import sparse

    notes, loadings = settings.budget // settings.note, Loadings.of(scores, settings)
    variance, common = loadings.luck**2, loadings.common
    room = _room(scores, settings)
    options: dict[str, Any]
    if solver == "SCIP":
        loan, bought = np.arange(scores.height), cp.Variable(scores.height, integer=True, bounds=[0, room])
        cost = cp.sum_squares(cp.multiply(np.sqrt(variance), bought))
        options = {"scip_params": {"limits/gap": gap}}
    else:
        loan, bought = np.repeat(np.arange(scores.height), room), cp.Variable(room.sum(), boolean=True)
        earlier_notes = np.arange(len(loan)) - (np.cumsum(room) - room)[loan]
        cost, options = (variance[loan] * (2 * earlier_notes + 1)) @ bought, {"mip_rel_gap": gap}
    constraints = [
        cp.sum(bought) == notes,
        scores["expected_return"].to_numpy()[loan] @ bought >= settings.target_return * notes,
    ]
    if common.any():
        exposure = cp.Variable()
        constraints.append(exposure == common[loan] @ bought)
        if solver == "SCIP":
            cost += cp.square(exposure)
        else:
            square, touching = cp.Variable(), notes * np.geomspace(common.min(), common.max(), PEER_TANGENTS)
            constraints.append(square >= 2 * touching * exposure - touching**2)
            cost += square
    for column, shares in settings.group_caps.items():
        group = scores[column].rank("dense").to_numpy()[loan] - 1
        members = sparse.csr_array((np.ones(len(loan)), (group, np.arange(len(loan)))))
        constraints.append(members @ bought <= np.floor(shares["*"] * notes + 1e-9))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")  # SCIP's word for reaching the gap
        cp.Problem(cp.Minimize(cost), constraints).solve(solver=solver, **options)
    return loadings.variance(settings.note * np.bincount(loan, np.round(bought.value), scores.height))
