"""Plotly figures, as plain dictionaries."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import groupby
from typing import Any

from lendfolio.portfolio.results import Outlook, PortfolioSummary, Scenario
from lendfolio.risk.card import Effect, Roc
from lendfolio.valuation.card import SourceProfile

Figure = dict[str, Any]
Rows = Sequence[Mapping[str, Any]]

BLUE, ORANGE, GREY = "#1f5fa8", "#d9730d", "#9aa5b1"
PERCENT, MONEY = ".1~%", "$,.0f"
EFFECT_AXES = {"pd": "Lifetime chance of default", "hazard": "Default hazard"}
SOURCE_AXES = {
    "borrower": ("Chance of default", PERCENT),
    "value": ("Return that the hazards imply", PERCENT),
    "investors": ("Composition score of the investors", ""),
    "backers": ("Backers' lead over their peers", ".2~%"),
}


def frontier(points: Rows, summary: PortfolioSummary | None) -> Figure:
    traces = [_trace("Best orders", points, "risk", "expected_return", mode="lines", line={"color": BLUE})]
    if summary and summary["orders"]:
        marker = {"color": ORANGE, "size": 13}
        traces.append(_trace("These orders", [summary], "risk", "expected_return", mode="markers", marker=marker))
    return _figure(traces, ("Risk: deviation of the return", ".2~%"), ("Expected return a year", PERCENT))


def allocation(groups: Rows) -> Figure:
    bars = [_trace(f"{term} months", rows, "grade", "amount", type="bar") for term, rows in _by(groups, "term_months")]
    figure = _figure(bars, ("Grade", ""), ("Amount", MONEY), barmode="stack", showlegend=True)
    figure["layout"]["xaxis"] |= {"type": "category", "categoryorder": "category ascending"}
    return figure


def cash_by_month(outlook: Outlook) -> Figure:
    streams = {name: scenario["cash_by_month"] for name, scenario in _scenarios(outlook).items()}
    traces = [{"name": name, "x0": 1, "y": cash, "mode": "lines"} for name, cash in streams.items()]
    return _figure(traces, ("Months from now", "d"), ("Cash received", MONEY))


def outcomes(outlook: Outlook) -> Figure:
    traces = []
    for name, scenario in _scenarios(outlook).items():
        edges, shares = scenario["histogram"]["edges"], scenario["histogram"]["shares"]
        middles = [edge + (edges[1] - edges[0]) / 2 for edge in edges[:-1]]
        traces.append({"name": name, "x": middles, "y": shares, "type": "bar", "opacity": 0.7})
    return _figure(traces, ("Return a year", PERCENT), ("Share of outcomes", PERCENT), barmode="overlay", bargap=0)


def market(points: dict[str, list[float]], orders: Rows) -> Figure:
    listed = {"name": "Listed", "x": points["pd"], "y": points["expected_return"], "mode": "markers"}
    bought = _trace("Ordered", orders, "pd", "expected_return", mode="markers", marker={"color": BLUE, "size": 6})
    traces = [listed | {"marker": {"color": GREY, "size": 6, "opacity": 0.6}}, bought]
    return _figure(traces, ("Chance of default", PERCENT), ("Expected return a year", PERCENT))


def effect(feature: Effect) -> Figure:
    # Positions, not names, because two tenths of a count can share their typical value.
    places, labels = list(range(len(feature["values"]))), [escape(value, False) for value in feature["values"]]
    bars = {"x": places, "y": [factor - 1 for factor in feature["factors"]], "type": "bar", "hoverinfo": "y"}
    figure = _figure([bars], ("", ""), (EFFECT_AXES[feature["measure"]], "+.0%"))
    figure["layout"]["xaxis"] |= {"tickvals": places, "ticktext": labels, "tickangle": -45}
    return figure


def kernel(source: SourceProfile, fusion: str) -> Figure:
    earned = "Earned above the implied return" if fusion == "residual" else "Return earned"
    line = {"x": source["x"], "y": source["curve"], "mode": "lines"}
    return _figure([line], SOURCE_AXES[source["source"]], (earned, ".2~%"))


def roc(curve: Roc) -> Figure:
    traces = [{"name": "The model", "x": curve["good"], "y": curve["bad"], "mode": "lines"}, _diagonal("Chance", 1)]
    return _figure(traces, ("Good loans turned down", PERCENT), ("Defaults avoided", PERCENT))


def calibration(tenths: Rows) -> Figure:
    traces = [_trace("A tenth of the loans", tenths, "expected", "observed", mode="markers", marker={"size": 9})]
    traces.append(_diagonal("Exactly right", 1.05 * max(tenth["expected"] for tenth in tenths)))
    return _figure(traces, ("Default rate expected", PERCENT), ("Default rate observed", PERCENT))


def defaults_by_age(ages: Rows) -> Figure:
    margins = {"array": [2 * age["error"] for age in ages], "thickness": 1}
    traces = [
        _trace("Observed", ages, "age", "observed", type="bar"),
        _trace("Expected, ± 2 errors", ages, "age", "expected", mode="markers", error_y=margins),
    ]
    return _figure(traces, ("Age in months", "d"), ("Defaults", ",.0f"))


def growth(months: Rows) -> Figure:
    months = [{**row, "month": str(row["month"])} for row in months]
    traces = [_trace(name, rows, "month", "value", mode="lines") for name, rows in _by(months, "strategy")]
    return _figure(traces, ("", ""), ("Value of the account", MONEY), height=400)


def _scenarios(outlook: Outlook) -> dict[str, Scenario]:
    named = {"Expected": outlook["expected"], "Recession": outlook["recession"]}
    return {name: scenario for name, scenario in named.items() if scenario}


def _by(rows: Rows, key: str) -> Iterable[tuple[Any, Rows]]:
    return [
        (name, list(group)) for name, group in groupby(sorted(rows, key=lambda row: row[key]), lambda row: row[key])
    ]


def _trace(name: str, rows: Rows, x: str, y: str, **style: Any) -> dict[str, Any]:
    """Plotly reads tags in labels, so text is escaped."""
    across = [escape(row[x], False) if isinstance(row[x], str) else row[x] for row in rows]
    return {"name": escape(name, False), "x": across, "y": [row[y] for row in rows], **style}


def _diagonal(name: str, end: float) -> dict[str, Any]:
    return {"name": name, "x": [0, end], "y": [0, end], "mode": "lines", "line": {"color": GREY, "dash": "dot"}}


def _figure(traces: list[dict[str, Any]], x: tuple[str, str], y: tuple[str, str], **layout: Any) -> Figure:
    """An axis is its title and its number format."""
    axes = {
        name: {"title": {"text": title, "standoff": 8}, "tickformat": form, "automargin": True, "fixedrange": True}
        | {"gridcolor": "#e8ecf0", "zerolinecolor": GREY}
        for name, (title, form) in {"xaxis": x, "yaxis": y}.items()
    }
    style = {
        "height": 290,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "colorway": [BLUE, ORANGE, "#2e8b57", "#8e44ad", "#c0392b", "#16a5b8", "#7f6a4d", GREY, "#d45fa0", "#222"],
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#33404d"},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
    }
    return {"data": traces, "layout": style | axes | layout}
