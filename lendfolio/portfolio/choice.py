"""From scored listings to orders."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from lendfolio.errors import InfeasibleError, SettingsError
from lendfolio.loans.schedule import Floats, irr
from lendfolio.portfolio import objectives
from lendfolio.portfolio.forecast import Forecast
from lendfolio.portfolio.market import Market
from lendfolio.portfolio.objectives import Answer, aiming, fitted, highest, least_variance, on_target, top_return
from lendfolio.portfolio.orders import Portfolio, full_groups, portfolio_of
from lendfolio.portfolio.owned import Owned
from lendfolio.portfolio.problem import Counts
from lendfolio.portfolio.solver import improve
from lendfolio.settings.portfolio import PortfolioSettings

FRONTIER_POINTS = 15


def choose(
    scores: pl.DataFrame, settings: PortfolioSettings, owned: Owned | None = None, forecast: Forecast | None = None
) -> Portfolio:
    """The orders that best meet `settings.objective`. With no cash or nothing to buy they are empty, and say why."""
    market = Market.of(scores, settings, owned)
    by_irr = settings.objective == "least_risk" and settings.target_irr is not None
    if by_irr and forecast is None:
        raise SettingsError("A target IRR needs the model's cash flows, which scores lack. Give a target return.")
    if _is_idle(market):
        return portfolio_of(market, None, settings.objective)
    if settings.objective == "most_return":
        answer = _within_risk(market, settings.max_risk or 0.0)
    elif settings.objective == "best_sharpe":
        answer = _best_sharpe(market)
    elif forecast and settings.target_irr is not None:
        answer = _for_irr(market, forecast.cash_by_age(market.listings), settings.target_irr)
    else:
        answer = _for_return(market, settings.target_return)
    if settings.max_risk is not None and (risk := market.account_risk(answer.n)) > settings.max_risk + 1e-12:
        raise InfeasibleError(
            f"The target cannot be met within a risk of {settings.max_risk:.2%}: it takes {_up(risk)}. "
            "Raise the limit, or lower the target."
        )
    return portfolio_of(market, answer, settings.objective, forecast)


def best_return(scores: pl.DataFrame, settings: PortfolioSettings, owned: Owned | None = None) -> Portfolio:
    """The orders with the highest expected return that the caps allow, whatever the target and the risk limit."""
    market = Market.of(scores, settings, owned)
    return portfolio_of(
        market, None if _is_idle(market) else top_return(market, *fitted(market.problem)), "best_return"
    )


def frontier(scores: pl.DataFrame, settings: PortfolioSettings, owned: Owned | None = None) -> pl.DataFrame:
    """The best orders for each return from the safest to the highest: their `expected_return` and `risk`."""
    market, points = Market.of(scores, settings, owned), []
    if not _is_idle(market):
        problem, known = fitted(market.problem)
        returns, ends = market.returns, (improve(problem, known).n, top_return(market, problem, known).n)
        targets = np.linspace(problem.mean(returns, ends[0]), problem.mean(returns, ends[1]), FRONTIER_POINTS)[1:-1]
        choices = [*ends, *(improve(aiming(problem, returns - target), ends[1]).n for target in targets)]
        points = [(problem.mean(returns, n), np.sqrt(problem.variance @ n**2) / problem.notes) for n in choices]
    return pl.DataFrame(sorted(set(points)), {"expected_return": pl.Float64, "risk": pl.Float64}, orient="row")


def _is_idle(market: Market) -> bool:
    return market.listings.is_empty() or market.problem.notes < market.settings.least_notes


def _for_return(market: Market, target: float) -> Answer:
    found, nearest = on_target(market.problem, market.returns - target)
    if found is None:
        raise _out_of_reach(market, f"A return of {target:.2%}", market.returns @ nearest / nearest.sum(), nearest)
    return least_variance(market, found)


def _for_irr(market: Market, cash: Floats, target: float) -> Answer:
    """A portfolio's IRR is at least the target just when its net present value at that rate is not negative."""

    def net_value(rate: float) -> Floats:
        return cash @ (1 + max(rate, -0.99)) ** (-np.arange(1, cash.shape[1] + 1) / 12) - 1

    def irr_of(n: Counts) -> float:
        return irr(np.r_[-n.sum(), n @ cash])

    found, nearest = on_target(market.problem, net_value(target))
    if found:
        return least_variance(market, found)
    problem = replace(market.problem, notes=int(nearest.sum()))
    while irr_of(better := highest(problem, net_value(irr_of(nearest)), nearest)[0]) > irr_of(nearest) + 1e-9:
        nearest = better
    raise _out_of_reach(market, f"An IRR of {target:.2%}", irr_of(nearest), nearest)


def _within_risk(market: Market, max_risk: float) -> Answer:
    problem, known = fitted(market.problem)
    safest = improve(problem, known).n
    if (risk := market.account_risk(safest)) > max_risk + 1e-12:
        counting = ", counting what is already held," if market.held else ""
        raise InfeasibleError(
            f"A risk of {max_risk:.2%} is out of reach: the least these listings allow{counting} is {_up(risk)}. "
            "Raise the limit, or offer more listings."
        )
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


def _out_of_reach(market: Market, request: str, most: float, nearest: Counts) -> InfeasibleError:
    """Say what is on offer, and which limits hold it down."""
    settings, returns = market.settings, market.returns
    at_limit = (nearest == market.problem.room) & (returns > returns[nearest > 0].min())
    spare = market.listings["available"].to_numpy() >= (nearest + 1) * settings.note
    limits = [f"the cap on {name}" for name in full_groups(market, nearest)]
    if (at_limit & spare).any() and not limits:
        limits.append(f"the cap of ${settings.loan_cap:,.2f} for one loan")
    if (at_limit & ~spare).any():
        limits.append("what the best listings still need")
    message = f"{request} is out of reach: the most these listings offer for ${nearest.sum() * settings.note:,.2f} is "
    message += f"{math.floor(most * 1e4 + 1e-9) / 1e4:.2%}"
    message += f", held down by {' and '.join(limits)}." if limits else "."
    if market.left_out:
        message += f" Left out: {', '.join(f'{count:,} {cause}' for cause, count in market.left_out.items())}."
    return InfeasibleError(f"{message} Lower the target{', loosen a cap or invest less' if limits else ''}.")


def _up(risk: float) -> str:
    """Rounded so that asking for it works."""
    return f"{math.ceil(risk * 1e5) / 1e5:.3%}"
