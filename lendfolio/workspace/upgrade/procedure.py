"""The steps of an upgrade, in an order that survives a kill between any two.

`released/` has `dvc.yaml` and `params.yaml` as each earlier format had them. The ledger's files and the bundles are
named by their content, so they stay as they are, and are converted into the present form whenever they are read.
"""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from lendfolio.account import Ledger
from lendfolio.errors import LendfolioError
from lendfolio.files import copy_into, write_text
from lendfolio.storage import MANIFEST, retrieve
from lendfolio.valuation.bundle_format import BUNDLE
from lendfolio.workspace.folder import Workspace
from lendfolio.workspace.params import WORKSPACE, checked_params
from lendfolio.workspace.template import TEMPLATE
from lendfolio.workspace.upgrade.merge import Keys, Merge
from lendfolio.workspace.yaml_files import read_yaml, write_yaml

log = logging.getLogger(__name__)

RELEASED = Path(__file__).with_name("released")
# All that cannot be derived again, but for the raw files, which no upgrade touches.
BACKED_UP = ("params.yaml", "dvc.yaml", "dvc.lock", "mapping.yaml", "ledger", "registry", "reports/studies")


class Upgrade(NamedTuple):
    graph_changes: list[Keys]

    @property
    def changed_the_order_of_work(self) -> bool:
        """Whether DVC must read the graph again before it goes on.

        What a stage watches, writes or depends on anew, the next run makes up for. The dependencies that format 2 adds
        matter only to unattended runs, which DVC never makes.
        """
        return any({"meta", "outs", "deps"}.isdisjoint(keys) for keys in self.graph_changes)


def upgrade(workspace: Workspace) -> Upgrade:
    """Nothing is written until both files have been merged and checked. The format is written last."""
    with workspace.in_turn():
        settings, graph = (read_yaml(path, to_edit=True) for path in (workspace.params_file, workspace.graph_file))
        if (version := settings["format"]) == WORKSPACE.current:  # another command has done it meanwhile
            return Upgrade([])

        in_graph, in_settings = Merge("dvc.yaml"), Merge("params.yaml", keeps_values=True)
        settings = WORKSPACE.converted(settings, version, "params.yaml")
        for merge, own, stem in ((in_graph, graph, "graph"), (in_settings, settings, "params")):
            released = read_yaml(RELEASED / f"{stem}-{version}.yaml")
            merge.into(own, released, read_yaml(TEMPLATE / merge.file, to_edit=True))
        settings["format"] = WORKSPACE.current
        checked_params(settings)

        unfinished = workspace.private / "backups" / f"format-{version}-unfinished"
        if not unfinished.exists():  # else it is from an attempt that was killed, and has the files as they were
            copy_into(unfinished, workspace.root, BACKED_UP)
        backup = unfinished.with_name(f"format-{version}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
        account = [
            f"Upgraded this workspace from format {version} to {WORKSPACE.current}.",
            f"  What it had is backed up in {backup.relative_to(workspace.root).as_posix()}.",
            *(f"  {line}" for line in (_changes(in_graph), _changes(in_settings), *_check_records(workspace))),
        ]
        write_text("\n".join(account) + "\n", unfinished / "upgrade.txt")
        write_yaml(graph, workspace.graph_file)
        write_yaml(settings, workspace.params_file)
        unfinished.rename(backup)
    log.warning("\n".join(account))  # a warning is seen from Python too
    return Upgrade(in_graph.changed)


def _changes(merge: Merge) -> str:
    names = ", ".join(".".join(keys).removeprefix("stages.") for keys in merge.changed)
    done = f"updated {names}" if names else "nothing to change"
    return f"{merge.file}: {done}. What you added, and your comments, are kept."


def _check_records(workspace: Workspace) -> Iterator[str]:
    """Whether the ledger and every model open. One that was damaged before does not hold up the upgrade."""
    try:
        lists = Ledger(workspace.ledger).lists()
        yield f"Ledger: all order lists open ({lists.height}), with {lists['placed'].sum():,.2f} placed."
    except LendfolioError as error:
        yield f"Ledger: {error}"
    converted = 0
    for manifest in sorted(workspace.root.glob(f"registry/bundles/[!.]*/{MANIFEST}")):
        try:
            retrieve(manifest.parent, BUNDLE)
            converted += 1
        except LendfolioError as error:
            yield f"Models: {error}"
    yield f"Models: {converted} open in format {BUNDLE.current}, under the versions and checksums that they had."
