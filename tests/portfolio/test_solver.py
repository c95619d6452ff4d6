"""The fast paths, against solvers that are given the whole problem."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest

from benchmarks.portfolio import CAPS, simulated_scores, whole_problem
from lendfolio.account import owned_from
from lendfolio.portfolio import PortfolioSettings, best_return, choose
from lendfolio.portfolio.market import Market
from lendfolio.portfolio.objectives import aiming
from lendfolio.portfolio.solver.core import solve_model
from lendfolio.portfolio.solver.programme import programme

TIGHT_CAPS = {"grade_cap": 0.25, "state_cap": 0.3}


@pytest.mark.parametrize("limits", [{}, CAPS], ids=["plain", "capped"])
@pytest.mark.parametrize(
    ("solver", "count", "budget", "risk_model"),
    [
        ("SCIP", 172, 500, "correlated"),
        ("SCIP", 60, 2500, "correlated"),
        ("SCIP", 172, 500, "independent"),
        ("HIGHS", 172, 500, "independent"),
        ("HIGHS", 172, 2500, "independent"),
    ],
)
def test_within_half_a_percent_of_the_optimum_that_a_peer_proves(solver, count, budget, risk_model, limits):
    scores, settings = simulated_scores(count), PortfolioSettings(budget=budget, risk_model=risk_model, **limits)
    optimum, proof = whole_problem(solver, scores, settings, gap=1e-5), choose(scores, settings).summary["optimality"]
    assert proof["bound"] <= optimum * (1 + 1e-9)
    assert optimum * (1 - 2e-5) <= proof["value"] <= optimum * 1.005


@pytest.mark.parametrize("limits", [{}, {"min_stake": 75}, TIGHT_CAPS], ids=["plain", "staked", "capped"])
def test_the_fast_solver_solves_the_programme_as_it_is_stated(listings, forecast, limits):
    scores = forecast.with_exposure(listings(30))
    owned = owned_from(scores.head(5).select("loan_id", amount=50.0), scores)
    settings = PortfolioSettings(budget=1500, target_return=0.075, max_per_loan=150, **limits)
    market = Market.of(scores, settings, owned)
    _, cost, limits, aims = programme(aiming(market.problem, market.returns - settings.target_return))
    optimum = 25**2 * (market.held_variance + cp.Problem(cp.Minimize(cost), limits + aims).solve(cp.SCIP))
    proof = choose(scores, settings, owned).summary["optimality"]
    assert proof["bound"] <= optimum * (1 + 1e-5)
    assert optimum * (1 - 1e-5) <= proof["value"] <= optimum * 1.005


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("limits", [{}, {"min_stake": 75}, TIGHT_CAPS, TIGHT_CAPS | {"min_stake": 50}])
@pytest.mark.parametrize("risk_model", ["correlated", "independent"])
def test_the_shrunken_problem_agrees_with_the_whole_model(listings, forecast, seed, limits, risk_model):
    scores = forecast.with_exposure(listings(50, seed))
    settings = PortfolioSettings(budget=2000, target_return=0.075, risk_model=risk_model, **limits)
    market = Market.of(scores, settings, None)
    problem = aiming(market.problem, market.returns - settings.target_return)
    whole = solve_model(problem, 0 * problem.room, problem.room, tolerance=1e-4)
    proof = choose(scores, settings).summary["optimality"]
    assert proof["bound"] <= 25**2 * problem.cost(whole.n) * (1 + 1e-9)
    assert 25**2 * whole.bound * (1 - 1e-9) <= proof["value"] <= 25**2 * whole.bound * 1.005


@pytest.mark.parametrize("limits", [{}, CAPS, {"min_stake": 100}], ids=["plain", "capped", "staked"])
@pytest.mark.parametrize(("count", "budget"), [(2000, 2500), (2000, 5e6), (20_000, 15_000)])
@pytest.mark.parametrize("digits", [2, 9], ids=["ties", "distinct"])
def test_large_markets_are_proven_within_half_a_percent(count, budget, limits, digits):
    scores = simulated_scores(count)
    scores = scores.with_columns(scores["expected_return"].round(digits), scores["risk"].round(digits))
    top = best_return(scores, PortfolioSettings(budget=budget, **limits)).summary["expected_return"]
    for target in (0.06, top - 0.001):
        summary = choose(scores, PortfolioSettings(budget=budget, target_return=target, **limits)).summary
        assert summary["invested"] == budget
        assert summary["optimality"]["gap"] <= 0.005


def test_a_large_budget_nears_the_continuous_optimum(listings):
    """With no limit binding but the budget, that has the variance 1 / Σ 1/risk²."""
    scores = listings(200, available=1e9)
    risk = choose(scores, PortfolioSettings(budget=5e6, target_return=0)).summary["risk"]
    assert risk == pytest.approx(np.sum(scores["risk"].to_numpy() ** -2) ** -0.5, rel=1e-5)


def test_the_plain_case_imports_no_solver_and_no_torch(listings, tmp_path):
    listings(300).write_parquet(tmp_path / "scores")
    script = """
import sys, polars
from lendfolio.portfolio import PortfolioSettings, choose, frontier
scores = polars.read_parquet(sys.argv[1])
for aim in ({}, {"objective": "best_sharpe"}, {"objective": "most_return", "max_risk": 0.02}):
    choose(scores, PortfolioSettings(**aim))
frontier(scores, PortfolioSettings())
print(sorted({"cvxpy", "highspy", "torch", "scipy", "pandas"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "scores"], text=True).strip() == "[]"
