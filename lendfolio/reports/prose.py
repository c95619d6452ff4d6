"""Results in words, for a terminal."""

import polars as pl

from lendfolio.account import Holdings
from lendfolio.account.holdings import LONGEST_ARREARS, Arrears, Totals
from lendfolio.loans.money import money
from lendfolio.portfolio import Outlook, PortfolioSummary
from lendfolio.portfolio.listings import tally
from lendfolio.portfolio.results import RETURNS
from lendfolio.reports.tables import table


def describe(summary: PortfolioSummary) -> str:
    """A portfolio's summary."""
    lines = []
    if summary["placed"]:
        lines.append(
            f"Of a budget of {money(summary['budget'])}, {money(summary['placed'])} was placed and "
            f"{money(summary['received'])} came back, which leaves {money(max(summary['cash'], 0))} to invest."
        )
    if proof := summary["optimality"]:
        lines.append(f"{counted(summary['orders'], 'order')} for {money(summary['invested'])}: {_aim(summary)}.")
        figures = [f"IRR {summary['irr']:.2%}"] if summary["irr"] is not None else []
        figures += [f"return {summary['expected_return']:.2%}", f"risk {summary['risk']:.2%}"]
        figures += [f"Sharpe ratio {summary['sharpe']:.2f}"] if summary["sharpe"] is not None else []
        lines.append(f"Expected {', '.join(figures)}. {describe_risk(summary)}")
        if summary["held"]:
            lines.append(f"With the {money(summary['held'])} already held, the risk is {summary['account_risk']:.2%}.")
        gap = f"{100 * proof['gap']:.3f} points" if proof["measure"] in RETURNS else f"{proof['gap']:.2%}"
        lines.append(f"The {proof['measure']} is proven within {gap} of the best possible.")
        if summary["cash_left_reason"]:
            lines.append(f"{money(summary['cash_left'])} stays in cash: {summary['cash_left_reason']}.")
        if summary["full_groups"]:
            lines.append(f"At their caps: {', '.join(summary['full_groups'])}.")
    else:
        lines.append(f"No orders: {summary['cash_left_reason']}. {money(summary['cash_left'])} stays in cash.")
    if summary["left_out"]:
        lines.append(f"Left out of {counted(summary['listings'], 'listing')}: {tally(summary['left_out'])}.")
    return "\n".join(lines + summary["cautions"])


def describe_risk(summary: PortfolioSummary) -> str:
    parts = summary["risk_parts"]
    if summary["risk_model"] == "independent" or not parts:
        return "This risk takes defaults to be independent, so it leaves out the economy and the model's uncertainty."
    return (
        f"The risk's parts, which add as squares, are the loans' own luck {parts['luck']:.2%}, "
        f"the economy {parts['economy']:.2%} and the model's uncertainty {parts['model']:.2%}."
    )


def orders_table(orders: pl.DataFrame, most: int | None = None) -> str:
    forms = {"loan_id": "", "amount": ",.2f", "irr": ".2%", "expected_return": ".2%", "risk": ".2%"}
    forms |= dict.fromkeys(("grade", "term_months", "expiry_date", "review_status", "order_status"), "")
    names = [name for name in forms if name in orders and orders[name].count()]
    rows = [
        [None if cell is None else format(cell, forms[name]) for name, cell in zip(names, row, strict=True)]
        for row in orders.select(names)[:most].rows()
    ]
    if len(rows) < orders.height:
        return f"{table(names, rows)}\n... {orders.height:,} in all; -o writes every one."
    return table(names, rows)


def describe_outlook(outlook: Outlook) -> str:
    if not outlook["expected"] or not outlook["recession"]:
        return "There are no orders, so there is no outlook."
    scenarios = outlook["expected"], outlook["recession"]
    tails = [scenario["worst_5_percent"] for scenario in scenarios]
    rows = [
        ["IRR", *(_rate(each["irr"]) for each in scenarios)],
        ["Return", *(_rate(each["expected_return"]) for each in scenarios)],
        ["Profit", *(money(round(each["profit"])) for each in scenarios)],
        ["Chance of a loss", *(chance(each["chance_of_loss"]) for each in scenarios)],
        ["Worst 5%: mean return", *(_rate(tail["mean_return"]) for tail in tails)],
        ["Worst 5%: mean profit", *(money(round(tail["mean_profit"])) for tail in tails)],
    ]
    streams = [scenario["cash_by_month"] for scenario in scenarios]
    for start in range(0, max(map(len, streams)), 12):
        if any(sums := [round(sum(cash[start : start + 12])) for cash in streams]):
            rows.append([f"Cash in year {start // 12 + 1}", *map(money, sums)])
    return (
        f"What {money(outlook['invested'])} may do, with {assumptions(outlook)}. "
        f"In the recession, default hazards double.\n{table(('', 'Expected', 'Recession'), rows)}"
    )


def assumptions(outlook: Outlook) -> str:
    defaults = f"defaults {outlook['correlation']:.0%} correlated" if outlook["correlation"] else "no common economy"
    return f"{defaults} and the model's own uncertainty" if outlook["counts_model_error"] else defaults


def describe_account(account: Holdings) -> str:
    lines, total, missing = [], account["total"], account["not_in_book"]
    if total:
        statuses = ", ".join(f"{count:,} {status}" for status, count in account["statuses"].items())
        behind = ", ".join(map(_behind, account["arrears"]))
        lines += [
            f"{'The whole book' if account['whole_book'] else 'Your notes'} on {account['as_of']}: "
            f"{money(total['invested'])} in {counted(total['loans'], 'loan')} ({statuses}).",
            f"Received {money(total['received'])} after fees. The balance is {money(total['balance'])}, "
            f"of which {money(total['loss_to_come'])} is expected to be lost.",
            f"In arrears: {money(total['overdue'])} overdue on a balance of {money(total['late_balance'])} ({behind})."
            if behind
            else "Nothing is in arrears.",
            f"With the {money(total['to_come'])} still expected, the IRR is {_rate(total['irr'])} "
            f"and the return {_rate(total['earned'])}.",
        ]
        header = ("Vintage", "Loans", "Invested", "Closed", "Interest", "Promised", "Earned", "IRR")
        rows = [_vintage_row(row["vintage"], row) for row in account["vintages"]] + [_vintage_row("All", total)]
        lines += [table(header, rows), "Earned and IRR include what running loans are still expected to pay."]
        if total["earned_where_promised"] is not None and abs(total["earned_where_promised"] - total["earned"]) >= 5e-5:
            lines.append(f"Only some loans have a promised return. Those earn {_rate(total['earned_where_promised'])}.")
    if missing["loans"]:
        named = ", ".join(map(repr, missing["first_ids"][:5])) + (", …" if missing["loans"] > 5 else "")
        lines.append(
            f"Not in the book of {account['as_of']}: {money(missing['amount'])} in {counted(missing['loans'], 'loan')} "
            f"({named}). Add a newer book, or cancel the orders that were never filled."
        )
    return "\n".join(lines) or "Nothing is owned yet. Mark orders placed, or give a file of holdings."


def _behind(arrears: Arrears) -> str:
    words = f"{arrears['loans']:,} by {counted(arrears['months_behind'], 'month')}"
    return f"{words} or more" if arrears["months_behind"] == LONGEST_ARREARS else words


def _vintage_row(name: str, totals: Totals) -> list[str]:
    rates = totals["interest_rate"], totals["promised"], totals["earned"], totals["irr"]
    sizes = f"{totals['loans']:,}", money(round(totals["invested"])), f"{totals['closed_share']:.0%}"
    return [name, *sizes, *map(_rate, rates)]


def _rate(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.2%}"


def chance(share: float) -> str:
    """A simulation cannot show that something is impossible."""
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def _aim(summary: PortfolioSummary) -> str:
    least = "expected shortfall" if summary["objective"] == "least_shortfall" else "risk"
    if summary["target_irr"] is not None:
        return f"the least {least} for an IRR of {summary['target_irr']:.2%}"
    if summary["target_return"] is not None:
        return f"the least {least} for a return of {summary['target_return']:.2%}"
    if summary["max_risk"] is not None:
        return f"the most return within a risk of {summary['max_risk']:.2%}"
    return "the best Sharpe ratio" if summary["objective"] == "best_sharpe" else "the highest return on offer"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
