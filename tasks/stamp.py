"""Get the workspace ready, and write for each stage what it depends on that DVC cannot see."""

import json
import logging
from pathlib import Path
from typing import Any

from lendfolio.errors import InputError
from lendfolio.files import checksum, write_text
from tasks import STAGES
from tasks.workspace import KINDS, Workspace
from tasks.workspace.code import code_hash
from tasks.workspace.folder import SIMULATED

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    _provide_inputs(workspace)
    for folder in (workspace.data, workspace.models, workspace.metrics, workspace.reports):
        for draft in folder.rglob(".*.draft"):  # of a run that was killed
            if draft.is_file():
                draft.unlink()

    reading = {"mapping": _hashes(workspace.root, "mapping.yaml"), "own_loans": bool(workspace.own_files("loans"))}
    operations, request = workspace.params.operations, workspace.request
    ages = request.today and (request.today, operations.max_listings_age_days, operations.max_book_age_days)
    unseen: dict[str, dict[str, Any]] = dict.fromkeys(("ingest", "listings", "bids"), reading) | {
        "portfolio": {"owned": _hashes(workspace.ledger, "owned/[0-9]*"), "request": request.portfolio, "ages": ages},
        "report": {"studies": _hashes(workspace.studies, "*.json")},
    }
    for stage in STAGES:
        stamp = {"code": code_hash(f"tasks.{stage}"), **unseen.get(stage, {})}
        path, text = workspace.data / "stamps" / stage, json.dumps(stamp, default=str) + "\n"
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


def _hashes(folder: Path, pattern: str) -> list[str]:
    return [checksum(path)[:16] for path in sorted(folder.glob(pattern))]
