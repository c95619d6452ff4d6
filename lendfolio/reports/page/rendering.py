"""Filling the templates."""

from collections.abc import Sequence
from typing import Any

from lendfolio.loans.money import money
from lendfolio.reports.facts import Facts
from lendfolio.reports.page import charts
from lendfolio.reports.prose import assumptions, chance, describe
from lendfolio.reports.sentences import advice, cautions, describe_model
from lendfolio.studies.study import Study


def render(facts: Facts, studies: Sequence[Study] = ()) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from plotly.offline import get_plotlyjs

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"money": money, "chance": chance, "shown": _shown}
    environment.globals |= {"charts": charts, "advice": advice, "cautions": cautions}
    environment.globals |= {"describe": describe, "describe_model": describe_model, "assumptions": assumptions}
    return environment.get_template("page.html").render(facts, facts=facts, studies=studies, plotly=get_plotlyjs())


def _shown(value: Any, form: str = "") -> str:
    """`form` is a format spec, or `$` for money."""
    if value is None:
        return "–"
    if isinstance(value, list):
        return "; ".join(value) or "–"
    return money(value) if form == "$" else format(value, form)
