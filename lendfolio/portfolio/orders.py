"""A choice of notes as orders in money, checked against every constraint and summarised."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lendfolio.loans.arrays import Counts
from lendfolio.loans.cashflows import irr
from lendfolio.loans.money import money
from lendfolio.portfolio.groups import money_by_group
from lendfolio.portfolio.market import Market
from lendfolio.portfolio.objectives import Answer
from lendfolio.portfolio.results import RETURNS, Optimality, PortfolioSummary
from lendfolio.portfolio.solver.search import most_notes
from lendfolio.settings.portfolio import AIMED, EVERY_OTHER, USUAL_RETURN, PortfolioSettings

ORDER_COLUMNS = (
    *("loan_id", "amount", "expected_return", "risk"),
    *("grade", "term_months", "interest_rate", "pd", "expiry_date", "review_status", "reasons", "flags", "irr"),
)
CENT = 0.005
NAMED_GROUPS = 12
SOLVER_ROUNDING = 1e-5  # relative


@dataclass(frozen=True)
class Portfolio:
    """`detailed` has the orders with every column of their listings, whose own amount becomes `listed_amount`."""

    detailed: pl.DataFrame
    summary: PortfolioSummary

    @property
    def orders(self) -> pl.DataFrame:
        return order_columns(self.detailed)


def order_columns(detailed: pl.DataFrame) -> pl.DataFrame:
    return detailed.select(name for name in ORDER_COLUMNS if name in detailed.columns)


def portfolio_of(market: Market, answer: Answer | None, objective: str) -> Portfolio:
    settings, cash = market.settings, market.owned.cash(market.settings.budget)
    n = answer.n if answer else np.zeros(market.listings.height, np.int64)
    rows = np.flatnonzero(n)[np.argsort(-n[n > 0], kind="stable")]
    amounts = np.round(n[rows] * float(settings.note), 8)
    orders = market.listings[rows].drop("listed_amount", strict=False).rename({"amount": "listed_amount"}, strict=False)
    orders = orders.with_columns(amount=amounts)
    invested, aimed = float(amounts.sum()), objective in AIMED
    summary: PortfolioSummary = {
        "objective": objective,
        "target_return": settings.target_return if aimed and settings.target_irr is None else None,
        "target_irr": settings.target_irr if aimed else None,
        "max_risk": None if objective == "best_return" else settings.max_risk,
        "risk_model": market.risk_model,
        "budget": settings.budget,
        "placed": round(market.owned.placed, 2),
        "received": round(market.owned.received, 2),
        "held": round(market.held * settings.note, 2),
        "cash": round(cash, 2),
        "orders": orders.height,
        "invested": round(invested, 2),
        "cash_left": round(max(cash - invested, 0.0), 2),
        "cash_left_reason": _why_cash_is_left(market, n) if cash - invested >= CENT or not answer else None,
        "expected_return": None,
        "risk": None,
        "risk_parts": None,
        "sharpe": None,
        "irr": None,
        "account_risk": None,
        "optimality": None,
        "listings": market.listings.height + sum(market.left_out.values()),
        "left_out": market.left_out,
        "full_groups": _full_groups(market, n) if answer else [],
        "cautions": market.cautions + (_unused_target(settings) if aimed else []),
    }
    if answer:
        gain = float(amounts @ orders["expected_return"].to_numpy() / invested)
        risk = market.loadings.risk(n)
        summary |= {
            "expected_return": gain,
            "risk": risk,
            "risk_parts": market.loadings.parts(n),
            "sharpe": (gain - settings.risk_free) / risk if risk else None,
            "irr": irr(np.r_[-invested, amounts @ market.forecast.cash_by_age(orders)]) if market.forecast else None,
            "account_risk": market.account_risk(n),
            "optimality": _optimality(answer),
        }
        if broken := _broken_constraints(orders, summary, market) + _broken_own(market, n):
            raise RuntimeError(f"The solver's answer breaks {', '.join(broken)}, so no orders were made.")
    return Portfolio(orders, summary)


def _unused_target(settings: PortfolioSettings) -> list[str]:
    if settings.target_irr is None or settings.target_return == USUAL_RETURN:
        return []
    return [
        f"target_return, {settings.target_return:.2%}, is not used while target_irr is set. Set one of them to null."
    ]


def _full_groups(market: Market, n: Counts) -> list[str]:
    problem = market.problem
    full = (problem.caps - problem.use(n) < market.settings.least_notes) & (problem.caps < problem.notes)
    return [market.cap_names[group] for group in np.flatnonzero(full)]


def _optimality(answer: Answer) -> Optimality:
    value, bound = float(answer.value), float(answer.bound)
    gap = abs(value - bound) / (1.0 if answer.measure in RETURNS else abs(value) or 1.0)
    return {"measure": answer.measure, "value": value, "bound": bound, "gap": gap}


def _why_cash_is_left(market: Market, n: Counts) -> str:
    settings, problem = market.settings, market.problem
    if problem.notes < settings.least_notes:
        spent = "the budget is already placed, and what is left" if market.owned.placed else "the budget"
        return f"{spent} is less than the smallest order, {money(settings.smallest_order)}"
    if market.listings.is_empty():
        return "every listing was left out" if market.left_out else "there are no listings"
    if n.sum() == problem.notes:
        return f"it is less than one note of {money(settings.note)}"
    if problem.own and n.sum() < most_notes(replace(problem, own=None)).sum():
        return "your constraints allow no more"
    if full := _full_groups(market, n):
        more = f" and {len(full) - NAMED_GROUPS:,} more" if len(full) > NAMED_GROUPS else ""
        return f"the caps are reached on {', '.join(full[:NAMED_GROUPS])}{more}"
    if n.sum() == problem.room.sum():
        return f"each listing has all that it needs, or the cap of {money(settings.loan_cap)} for one loan"
    return f"it is less than the minimum stake of {money(settings.smallest_order)}"


def _broken_constraints(orders: pl.DataFrame, summary: PortfolioSummary, market: Market) -> list[str]:
    """Checked on the orders themselves, in money, apart from the arithmetic that chose them."""
    settings, amounts = market.settings, orders["amount"].to_numpy()
    held = market.owned.positions
    balances = dict(zip(held["loan_id"], held["balance"], strict=True))
    in_each_loan = amounts + [balances.get(loan_id, 0.0) for loan_id in orders["loan_id"].to_list()]
    holds = {
        "the budget": summary["invested"] <= summary["cash"] + CENT,
        "whole notes": np.abs(amounts - np.round(amounts / settings.note) * settings.note).max() < 1e-6,
        "the minimum stake": amounts.min() >= (settings.min_stake or settings.note) - CENT,
        "what listings need": (amounts <= orders["available"].to_numpy() + CENT).all(),
        "the cap for one loan": in_each_loan.max() <= settings.loan_cap + CENT,
        "the target": _in_order(summary["target_return"], summary["expected_return"], 1e-10),
        "the target IRR": _in_order(summary["target_irr"], summary["irr"], 1e-8),
        "the risk limit": _in_order(summary["account_risk"], summary["max_risk"], 1e-10),
    }
    for column, shares in settings.group_caps.items():
        before = money_by_group(market.owned.values_of(column), held["balance"])
        values = orders["listed_amount" if column == "amount" else column]
        holds[f"the cap by {column}"] = all(
            before[group] + total <= shares.get(group, shares.get(EVERY_OTHER, np.inf)) * settings.budget + CENT
            for group, total in money_by_group(values, orders["amount"]).items()
        )
    return [name for name, kept in holds.items() if not kept]


def _broken_own(market: Market, n: Counts) -> list[str]:
    if not market.problem.own:
        return []
    from lendfolio.portfolio.solver.general import meets_own

    return ["your constraints"] if meets_own(market.problem, n, SOLVER_ROUNDING) is False else []


def _in_order(lower: float | None, higher: float | None, rounding: float) -> bool:
    """A limit that is not set holds."""
    return lower is None or higher is None or lower <= higher + rounding
