"""Filling the templates."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl

from lendfolio.loans.money import money
from lendfolio.reports.facts import Facts
from lendfolio.reports.page import charts
from lendfolio.reports.prose import assumptions, chance, describe
from lendfolio.reports.sentences import advice, cautions, describe_model
from lendfolio.studies.study import Study
from lendfolio.validation import CheckResult

if TYPE_CHECKING:
    from lendfolio.monitoring.drift import DriftReport
    from lendfolio.monitoring.findings import PastDrift
    from lendfolio.reading import Summary

SHOWN_ROWS = 200
FAILURES = {"quarantine": "Failed: quarantined", "stop": "Failed: stops the run", "note": "Failed: noted"}
BLANK_PAGE = '<!doctype html>\n<html lang="en">\n<head>\n</head>\n<body>\n</body>\n</html>\n'


def render(facts: Facts, studies: Sequence[Study] = (), drift_history: "Sequence[PastDrift]" = ()) -> str:
    from plotly.offline import get_plotlyjs

    extras = {"facts": facts, "studies": studies, "drift_history": drift_history, "plotly": get_plotlyjs()}
    return _filled("page.html", **facts, **extras)


def render_validation(inputs: "Mapping[str, Summary]", quarantine: pl.DataFrame, stopped_by: str | None = None) -> str:
    """`inputs` are named as their suites are."""
    first = quarantine.head(SHOWN_ROWS).to_dicts()
    return _filled("validation.html", inputs=inputs, refused=quarantine.height, quarantine=first, stopped_by=stopped_by)


def render_drift(report: "DriftReport", day: date | None, simulated: bool) -> str:
    """Evidently's own page, under our verdict and barred from the network."""
    page = report.snapshot.get_html_str(as_iframe=False) if report.snapshot else BLANK_PAGE
    head = _filled("head.html", title="Lendfolio drift")
    banner = _filled("drift.html", drift=report.findings, day=day, simulated=simulated)
    return page.replace("<head>", f"<head>{head}", 1).replace("<body>", f"<body>{banner}", 1)


def _filled(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"money": money, "chance": chance, "shown": _shown, "check_row": _check_row}
    environment.globals |= {"charts": charts, "advice": advice, "cautions": cautions}
    environment.globals |= {"describe": describe, "describe_model": describe_model, "assumptions": assumptions}
    return environment.get_template(template).render(values)


def _check_row(check: CheckResult) -> dict[str, Any]:
    result = "Passed" if check["passed"] else FAILURES[check["effect"]]
    return {**check, "columns": ", ".join(check["columns"]), "result": result, "failed": not check["passed"]}


def _shown(value: Any, form: str = "") -> str:
    """`form` is a format spec, or `$` for money."""
    if value is None:
        return "–"
    if isinstance(value, list):
        return "; ".join(value) or "–"
    return money(value) if form == "$" else format(value, form)
