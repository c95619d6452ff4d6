"""A study, for a terminal."""

from lendfolio.reports.tables import table
from lendfolio.studies.study import Study

CHARTED = "Growth"  # a row for every month, which only the report's chart can show


def describe_study(study: Study) -> list[str]:
    """As paragraphs."""
    shown = {caption: study.as_text(caption) for caption in study.tables if caption != CHARTED}
    tables = [f"{caption}\n{table(cells.columns, cells.rows())}" for caption, cells in shown.items()]
    return [study.title, *tables, "\n".join(f"- {note}" for note in study.notes)]
