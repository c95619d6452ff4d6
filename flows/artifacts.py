"""What each stage shows in the Prefect UI."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from lendfolio.files import read_json, read_parquet
from lendfolio.reading.summary import rows_kept
from lendfolio.reports import describe_model, headline, table
from lendfolio.reports.facts import SHOWN_REFUSALS, read_facts
from lendfolio.reports.sentences import verdicts
from lendfolio.validation import own_failures
from lendfolio.valuation.bundle_format import read_card
from lendfolio.workspace import Workspace
from lendfolio.workspace.models import exported_bundle, exported_record

INPUTS = {"book": "Loan book", "listings": "Listings", "bids": "Bids"}


class Artifact(NamedTuple):
    key: str
    stages: tuple[str, ...]  # it is made when the last of them has finished
    markdown: Callable[[Workspace], str]


def _validation(workspace: Workspace) -> str:
    summaries = {title: read_json(workspace.data / name / "summary.json") for name, title in INPUTS.items()}
    keys = ("file", "snapshot_date", "rows_read", "rows_kept", "rows_quarantined", "lines_skipped")
    columns = [summary | {"rows_kept": rows_kept(summary)} for summary in summaries.values()]
    counts = [(key.replace("_", " ").capitalize(), *(column[key] for column in columns)) for key in keys]
    notes = [
        as_text(f"{title}: {note}")
        for title, summary in summaries.items()
        for note in [*summary["notes"], *own_failures(summary.get("checks", ()))]
    ]
    return "\n\n".join([_table(("", *summaries), counts), *notes, *_refusals(workspace)])


def _refusals(workspace: Workspace) -> list[str]:
    """Each input shows its own first rows, so that the book's do not hide those of the listings."""
    paragraphs = []
    for name, title in INPUTS.items():
        refused = read_parquet(workspace.data / name / "quarantine.parquet")
        if refused.height:
            shown = refused.select("source_file", "source_row", "loan_id", "reason").head(SHOWN_REFUSALS)
            rest = " The rest are in reports/quarantine.csv." if refused.height > shown.height else ""
            paragraphs.append(f"{title}: {shown.height:,} of the {refused.height:,} quarantined rows.{rest}")
            paragraphs.append(_table(("File", "Row", "Loan", "Reason"), shown.rows()))
    return paragraphs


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
    """Every one, where the run's figures have only the largest."""
    orders = [
        [order["loan_id"], f"${order['amount']:,.2f}"]
        + ["n/a" if order[name] is None else f"{order[name]:.2%}" for name in ("irr", "expected_return", "risk")]
        for order in read_parquet(workspace.data / "portfolio" / "orders.parquet").iter_rows(named=True)
    ]
    sentences = [*headline(read_facts(workspace.published_facts)), f"Published as {workspace.reports / 'orders.csv'}"]
    return "\n\n".join([*map(as_text, sentences), _table(("Loan", "Amount", "IRR", "Expected return", "Risk"), orders)])


ARTIFACTS = (
    Artifact("validation", ("validate", "listings", "bids"), _validation),
    Artifact("model", ("champion",), _model),
    Artifact("drift", ("monitor",), _monitor),
    Artifact("orders", ("publish",), _orders),
)


def as_text(value: Any) -> str:
    """Markdown that shows the value as it is, whatever it holds."""
    return re.sub(r"([\\`*_\[\]<>&|#!~$:@])", r"\\\1", " ".join(str(value).split()))


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return table(header, ([None if cell is None else as_text(cell) for cell in row] for row in rows), "github")
