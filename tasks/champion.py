"""Export the champion and its record, so that DVC sees when it changes and a clone can restore it."""

from contextlib import suppress

from lendfolio.errors import ModelError
from lendfolio.files import copy_folder, write_json
from lendfolio.storage import verify
from tasks.workspace import Workspace
from tasks.workspace.models import exported_bundle, mended, registry_of, required_champion


def run(workspace: Workspace) -> None:
    export = exported_bundle(workspace)
    if workspace.is_experiment:
        if not export.exists():  # with no record beside it, this is never taken for a champion
            copy_folder(workspace.models / "candidate", export)
        return
    champion, record = required_champion(workspace), export.with_name("record.json")
    source, exported = mended(workspace, champion), None
    with suppress(ModelError):
        exported = verify(export)
    if exported != champion.bundle:
        record.unlink(missing_ok=True)
        copy_folder(source, export)
    decisions = registry_of(workspace).decisions()
    write_json({"version": champion.number, "bundle": champion.bundle, "decisions": decisions}, record)
