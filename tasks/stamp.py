"""Get the workspace ready, and write for each stage what it depends on that DVC cannot see."""

import json
import logging
from typing import Any

from lendfolio.errors import InputError
from lendfolio.files import checksum, write_text
from lendfolio.validation import provide_suites
from lendfolio.workspace import KINDS, Workspace
from lendfolio.workspace.code import Code
from lendfolio.workspace.folder import SIMULATED
from lendfolio.workspace.stages import declared_stages, module_of

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    _provide_inputs(workspace)
    provide_suites(workspace.gx)
    for folder in (workspace.data, workspace.models, workspace.metrics, workspace.reports, workspace.gx):
        for draft in folder.rglob(".*.draft"):  # of a run that was killed
            if draft.is_file():
                draft.unlink()

    code = Code(workspace.import_memo)
    for name, stage in declared_stages(workspace).items():
        stamp: dict[str, Any] = {"code": code.hash_of(module_of(name)), "own_loans": bool(workspace.own_files("loans"))}
        stamp["files"] = [
            checksum(path)[:16] for pattern in stage.watches for path in sorted(workspace.root.glob(pattern))
        ]
        if stage.takes_request:
            stamp["request"] = _request(workspace)
        path, text = workspace.data / "stamps" / name, json.dumps(stamp, default=str) + "\n"
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            write_text(text, path)


def _provide_inputs(workspace: Workspace) -> None:
    if not workspace.inputs("loans") and workspace.raw_pointer.exists():
        raise InputError("data/raw/loans has no files. Fetch them with `dvc pull`, or put a loan book there.")
    for kind in KINDS:
        (workspace.raw / kind).mkdir(parents=True, exist_ok=True)
    if workspace.own_files("loans"):
        return
    if workspace.own_files("listings") or workspace.own_files("bids"):
        raise InputError(
            "There are listings or bids but no history to judge them by. Put a loan book in data/raw/loans."
        )
    log.info("There is no loan book in data/raw/loans, so this run is on a simulated marketplace.")
    if not all(workspace.inputs(kind) for kind in KINDS):
        from lendfolio.files import write_csv
        from lendfolio.simulator import Marketplace, as_files

        for kind, table in as_files(Marketplace()).items():
            write_csv(table, workspace.raw / kind / SIMULATED)


def _request(workspace: Workspace) -> dict[str, Any]:
    limits, request = workspace.params.operations, workspace.request
    ages = request.today and (request.today, limits.max_listings_age_days, limits.max_book_age_days)
    return {"portfolio": request.portfolio, "ages": ages}
