"""Holding the user's files to the workspace's suites."""

from collections.abc import Iterator
from contextlib import contextmanager

from lendfolio.errors import InputError
from lendfolio.files import write_csv, write_text
from lendfolio.reading import RefusedError
from lendfolio.validation import Checks, read_suite
from lendfolio.workspace import Workspace


def quick_checks(workspace: Workspace, kind: str) -> Checks:
    """For a command, which stores no results, and so loads Great Expectations only for the user's own expectations."""
    return Checks(read_suite(workspace.gx, kind))


@contextmanager
def recorded_checks(workspace: Workspace, kind: str) -> Iterator[Checks]:
    """For a stage. If the input is refused, what the checks found is published before the run stops."""
    try:
        yield Checks(read_suite(workspace.gx, kind), workspace.gx / "uncommitted" / "validations")
    except RefusedError as error:
        from lendfolio.reports.page import render_validation

        page = render_validation({kind: error.summary}, error.quarantine, stopped_by=str(error))
        write_csv(error.quarantine, workspace.reports / "quarantine.csv")
        write_text(page, workspace.reports / "validation.html")
        listed = " Every refused row is listed in reports/quarantine.csv." if error.quarantine.height else ""
        raise InputError(f"{error}{listed} See reports/validation.html.") from None
