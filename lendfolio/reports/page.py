"""The report: one file that asks nothing of the network."""

from collections.abc import Sequence
from typing import Any

from lendfolio.portfolio import describe
from lendfolio.reports import charts, words


def render(facts: dict[str, Any], studies: Sequence[dict[str, Any]] = ()) -> str:
    """`studies` are results of `Study.as_dict`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from plotly.offline import get_plotlyjs

    from lendfolio.studies.study import Study

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"money": words.money, "chance": words.chance, "shown": _shown}
    environment.globals |= {"charts": charts, "words": words, "describe": describe}
    return environment.get_template("page.html").render(
        facts, facts=facts, studies=[Study.from_dict(study) for study in studies], plotly=get_plotlyjs()
    )


def _shown(value: Any, form: str = "") -> str:
    """`form` is a format spec, or `$` for money."""
    if value is None:
        return "–"
    if isinstance(value, list):
        return "; ".join(value) or "–"
    return words.money(value) if form == "$" else format(value, form)
