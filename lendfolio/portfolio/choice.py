"""From scored listings to orders."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from lendfolio.errors import InfeasibleError, SettingsError
from lendfolio.loans.arrays import Floats
from lendfolio.loans.cashflows import irr
from lendfolio.portfolio import objectives
from lendfolio.portfolio.constraints import Constraints
from lendfolio.portfolio.diagnosis import risk_missed, rounded_up, target_missed
from lendfolio.portfolio.market import Market
from lendfolio.portfolio.objectives import Answer, aiming, fitted, highest, least_variance, on_target, top_return
from lendfolio.portfolio.orders import Portfolio, portfolio_of
from lendfolio.portfolio.outlook import by_economy
from lendfolio.portfolio.owned import Owned
from lendfolio.portfolio.solver.problem import Solution
from lendfolio.portfolio.solver.search import improve
from lendfolio.settings.portfolio import AIMED, PortfolioSettings
from lendfolio.valuation.forecast import Forecast

FRONTIER_POINTS = 15

# Threads gain nothing on these sums, make them several times slower on a busy machine, and change their rounding.
_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


@_one_thread
def choose(
    scores: Any,
    settings: PortfolioSettings,
    owned: Owned | None = None,
    forecast: Forecast | None = None,
    constraints: Constraints | None = None,
) -> Portfolio:
    """The orders that best meet `settings.objective`. With no cash or nothing to buy they are empty, and say why.

    `constraints(amounts, listings)` returns cvxpy constraints on the money to put into each of those listings.
    """
    market = Market.of(scores, settings, owned, forecast, constraints)
    if forecast is None and settings.objective == "least_shortfall":
        raise SettingsError("The shortfall needs the model's cash flows, which scores lack. Ask for the least risk.")
    if forecast is None and settings.objective in AIMED and settings.target_irr is not None:
        raise SettingsError("A target IRR needs the model's cash flows, which scores lack. Give a target return.")
    if _is_idle(market):
        return portfolio_of(market, None, settings.objective)
    if settings.objective == "most_return":
        answer = _within_risk(market, settings.max_risk or 0.0)
    elif settings.objective == "best_sharpe":
        answer = _best_sharpe(market)
    elif forecast and settings.target_irr is not None:
        answer = _for_irr(market, forecast, settings.target_irr)
    else:
        answer = _for_return(market, settings.target_return)
    if settings.max_risk is not None and (risk := market.account_risk(answer.n)) > settings.max_risk + 1e-12:
        raise InfeasibleError(
            f"The target cannot be met within a risk of {settings.max_risk:.3%}: it takes {rounded_up(risk)}. "
            "Raise the limit, or lower the target."
        )
    return portfolio_of(market, answer, settings.objective)


@_one_thread
def best_return(
    scores: Any, settings: PortfolioSettings, owned: Owned | None = None, constraints: Constraints | None = None
) -> Portfolio:
    """The orders with the highest expected return that the caps allow, whatever the target and the risk limit."""
    market = Market.of(scores, settings, owned, constraints=constraints)
    return portfolio_of(
        market, None if _is_idle(market) else top_return(market, *fitted(market.problem)), "best_return"
    )


@_one_thread
def frontier(
    scores: Any,
    settings: PortfolioSettings,
    owned: Owned | None = None,
    forecast: Forecast | None = None,
    constraints: Constraints | None = None,
) -> pl.DataFrame:
    """The best orders for each return from the safest to the highest: their `expected_return` and `risk`."""
    market, points = Market.of(scores, settings, owned, forecast, constraints), []
    if not _is_idle(market):
        problem, known = fitted(market.problem)
        returns, ends = market.returns, (improve(problem, known).n, top_return(market, problem, known).n)
        targets = np.linspace(problem.mean(returns, ends[0]), problem.mean(returns, ends[1]), FRONTIER_POINTS)[1:-1]
        choices = [ends[0]]
        for target in targets:
            choices.append(improve(aiming(problem, returns - target), ends[1], near=choices[-1]).n)
        points = [(problem.mean(returns, n), market.loadings.risk(n)) for n in (*choices, ends[1])]
    return pl.DataFrame(sorted(set(points)), {"expected_return": pl.Float64, "risk": pl.Float64}, orient="row")


def _is_idle(market: Market) -> bool:
    return market.listings.is_empty() or market.problem.notes < market.settings.least_notes


def _for_return(market: Market, target: float) -> Answer:
    found, nearest = on_target(market.problem, excess := market.returns - target)
    if found is None:
        most = market.returns @ nearest / nearest.sum()
        raise target_missed(market, f"A return of {target:.2%}", nearest.sum(), most, _highest_return)
    return _safest(market, excess, found)


def _safest(market: Market, excess: Floats, found: Solution) -> Answer:
    """`found` has the least variance that meets the target."""
    if market.settings.objective == "least_risk" or market.forecast is None:
        return least_variance(market, found)
    from lendfolio.portfolio.shortfall import least_shortfall

    problem = replace(aiming(market.problem, excess), notes=int(found.n.sum()))
    return least_shortfall(problem, found.n, *by_economy(market.listings, market.forecast, market.settings))


def _highest_return(market: Market) -> float:
    problem, known = fitted(market.problem)
    return problem.mean(market.returns, highest(problem, market.returns, known)[0])


def _for_irr(market: Market, forecast: Forecast, target: float) -> Answer:
    """A portfolio's IRR is at least the target just when its net present value at that rate is not negative."""
    cash = forecast.cash_by_age(market.listings)
    found, nearest = on_target(market.problem, excess := _net_value(cash, target))
    if found is None:
        raise target_missed(
            market,
            f"An IRR of {target:.2%}",
            nearest.sum(),
            _highest_irr(market, cash),
            lambda other: _highest_irr(other, forecast.cash_by_age(other.listings)),
        )
    return _safest(market, excess, found)


def _net_value(cash: Floats, rate: float) -> Floats:
    return cash @ (1 + max(rate, -0.99)) ** (-np.arange(1, cash.shape[1] + 1) / 12) - 1


def _highest_irr(market: Market, cash: Floats) -> float:
    """The choice worth most at one choice's IRR has a higher IRR, unless that one was the highest."""
    (problem, n), best = fitted(market.problem), -np.inf
    while (rate := irr(np.r_[-problem.notes, n @ cash])) > best + 1e-9:
        best, (n, _) = rate, highest(problem, _net_value(cash, rate), n)
    return best


def _within_risk(market: Market, max_risk: float) -> Answer:
    problem, known = fitted(market.problem)
    safest = improve(problem, known).n
    if (risk := market.account_risk(safest)) > max_risk + 1e-12:
        raise risk_missed(market, max_risk, risk, lambda other: other.account_risk(improve(*fitted(other.problem)).n))
    return objectives.most_return(market, problem, safest, max_risk)


def _best_sharpe(market: Market) -> Answer:
    problem, known = fitted(market.problem)
    top, risk_free = top_return(market, problem, known), market.settings.risk_free
    if market.account_return(top.n) <= risk_free:
        raise InfeasibleError(
            f"No portfolio beats the risk-free rate of {risk_free:.2%}: the most on offer is "
            f"{market.account_return(top.n):.2%}. Keep the cash, or ask for a target return."
        )
    return objectives.best_sharpe(market, problem, top)
