"""Read the loan books into one typed table."""

from lendfolio.reading import ingest
from lendfolio.workspace import Workspace
from lendfolio.workspace.raw import steady_inputs


def run(workspace: Workspace) -> None:
    with steady_inputs(workspace, "loans") as paths:
        ingest(paths, workspace.mapping, workspace.params.data).save(workspace.data / "ingested")
