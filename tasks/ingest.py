"""Read the loan books into one typed table."""

from lendfolio.reading import ingest
from tasks.workspace import Workspace
from tasks.workspace.raw import steady_inputs


def run(workspace: Workspace) -> None:
    with steady_inputs(workspace, "loans") as paths:
        ingest(paths, workspace.mapping, workspace.params.data).save(workspace.data / "ingested")
