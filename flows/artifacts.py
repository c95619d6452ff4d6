"""What each stage shows in the Prefect UI."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from lendfolio.files import read_json
from lendfolio.reports import describe_model, headline, table
from lendfolio.reports.facts import read_facts
from lendfolio.reports.sentences import verdicts
from lendfolio.valuation.bundle_format import read_card
from lendfolio.workspace import Workspace
from lendfolio.workspace.models import exported_bundle, exported_record

SHOWN_ORDERS = 200


def _validation(workspace: Workspace) -> str:
    summary = read_json(workspace.loans.with_name("summary.json"))
    keys = ("file", "snapshot_date", "rows_read", "loans_kept", "rows_quarantined", "lines_skipped")
    figures = _table(("", "Loan book"), [(key.replace("_", " ").capitalize(), summary[key]) for key in keys])
    return "\n\n".join([figures, *map(as_text, summary["notes"])])


def _model(workspace: Workspace) -> str:
    record = read_json(exported_record(workspace))
    sentences = [
        f"The champion is version {record['version']}.",
        *describe_model(read_card(exported_bundle(workspace))),
    ]
    keys = ("when", "version", "action", "why")
    decisions = _table(
        ("When", "Version", "Decision", "Why"), ([it[key] for key in keys] for it in record["decisions"])
    )
    return "\n\n".join([*map(as_text, sentences), decisions])


def _monitor(workspace: Workspace) -> str:
    findings = read_json(workspace.data / "monitor.json")
    keys = ("label", "history", "listings", "distance", "psi", "drifted")
    columns = [[column[key] for key in keys] for column in findings["drift"]["columns"]]
    header = ("Column", "History", "Listings", "Distance", "PSI", "Drifted")
    return "\n\n".join([*map(as_text, verdicts(findings)), _table(header, columns)])


def _orders(workspace: Workspace) -> str:
    facts = read_facts(workspace.published_facts)
    orders = [
        [order["loan_id"], f"${order['amount']:,.2f}"]
        + ["n/a" if order[name] is None else f"{order[name]:.2%}" for name in ("irr", "expected_return", "risk")]
        for order in facts["orders"][:SHOWN_ORDERS]
    ]
    header = ("Loan", "Amount", "IRR", "Expected return", "Risk")
    return "\n\n".join([*map(as_text, headline(facts)), _table(header, orders)])


# By stage: the artifact's key, and its Markdown. A stage need not have one.
ARTIFACTS: dict[str, tuple[str, Callable[[Workspace], str]]] = {
    "validate": ("validation", _validation),
    "champion": ("model", _model),
    "monitor": ("drift", _monitor),
    "publish": ("orders", _orders),
}


def as_text(value: Any) -> str:
    """Markdown that shows the value as it is, whatever it holds."""
    return re.sub(r"([\\`*_\[\]<>&|#!~$:@])", r"\\\1", " ".join(str(value).split()))


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return table(header, ([as_text(cell) for cell in row] for row in rows), "github")
