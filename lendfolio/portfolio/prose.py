"""Results in words, for a terminal."""

from typing import Any


def describe(summary: dict[str, Any]) -> str:
    """A portfolio's summary."""
    lines = []
    if summary["placed"]:
        lines.append(
            f"Of a budget of {_money(summary['budget'])}, {_money(summary['placed'])} was placed and "
            f"{_money(summary['received'])} came back, which leaves {_money(max(summary['cash'], 0))} to invest."
        )
    if summary["orders"]:
        lines.append(f"{_count(summary['orders'], 'order')} for {_money(summary['invested'])}: {_aim(summary)}.")
        figures = [f"Expected return {summary['expected_return']:.2%}", f"risk {summary['risk']:.2%}"]
        figures += [f"IRR {summary['irr']:.2%}"] if summary["irr"] is not None else []
        figures += [f"Sharpe ratio {summary['sharpe']:.2f}"] if summary["sharpe"] is not None else []
        lines.append(", ".join(figures) + ". This risk takes defaults to be independent.")
        if summary["held"]:
            lines.append(f"With the {_money(summary['held'])} already held, the risk is {summary['account_risk']:.2%}.")
        proof = summary["optimality"]
        gap = f"{100 * proof['gap']:.3f} points" if proof["measure"] == "return" else f"{proof['gap']:.2%}"
        lines.append(f"The {proof['measure']} is proven within {gap} of the best possible.")
        if summary["cash_left_reason"]:
            lines.append(f"{_money(summary['cash_left'])} stays in cash: {summary['cash_left_reason']}.")
        if summary["full_groups"]:
            lines.append(f"At their caps: {', '.join(summary['full_groups'])}.")
    else:
        lines.append(f"No orders: {summary['cash_left_reason']}. {_money(summary['cash_left'])} stays in cash.")
    if summary["left_out"]:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in summary["left_out"].items())
        lines.append(f"Left out of {_count(summary['listings'], 'listing')}: {causes}.")
    return "\n".join(lines + summary["cautions"])


def _aim(summary: dict[str, Any]) -> str:
    if summary["target_irr"] is not None:
        return f"the least risk for an IRR of {summary['target_irr']:.2%}"
    if summary["target_return"] is not None:
        return f"the least risk for a return of {summary['target_return']:.2%}"
    if summary["max_risk"] is not None:
        return f"the most return within a risk of {summary['max_risk']:.2%}"
    return "the best Sharpe ratio" if summary["objective"] == "best_sharpe" else "the highest return on offer"


def _money(amount: float) -> str:
    return f"${amount:,.2f}".removesuffix(".00")


def _count(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
