"""The drift report: drafted in data/drift by the monitor, then published, with its snapshot kept in reports/drift."""

import hashlib
import json
import shutil
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from lendfolio.errors import InputError
from lendfolio.files import copy_file, is_copy, read_json, write_json, write_text
from lendfolio.workspace import Workspace

if TYPE_CHECKING:
    from lendfolio.monitoring.drift import DriftReport
    from lendfolio.monitoring.findings import PastDrift

PAGE, SNAPSHOT, ENTRY, HISTORY = "drift.html", "snapshot.json", "entry.json", "history.json"


def draft_drift(workspace: Workspace, report: "DriftReport", page: str, day: date, version: int | None) -> None:
    folder, findings = workspace.data / "drift", report.findings
    shutil.rmtree(folder, ignore_errors=True)
    write_text(page, folder / PAGE)
    if report.snapshot:
        # Named by what was found, so that the same check made twice is kept once.
        name = hashlib.sha256(json.dumps([findings, version]).encode()).hexdigest()[:8]
        entry: PastDrift = {
            "date": str(day),
            "version": version,
            "verdict": findings["verdict"],
            "drifted": [column["label"] for column in findings["columns"] if column["drifted"]],
            "psi": {column["column"]: column["psi"] for column in findings["columns"]},
            "snapshot": f"{day}-{name}.json",
        }
        write_text(report.snapshot.dumps(), folder / SNAPSHOT)
        write_json(entry, folder / ENTRY)


def drift_history(workspace: Workspace) -> "list[PastDrift]":
    """Every check that was published, and the drafted one, by the date of the listings."""
    kept, drafted = workspace.reports / "drift" / HISTORY, workspace.data / "drift" / ENTRY
    try:
        entries = [*(read_json(kept) if kept.exists() else []), *([read_json(drafted)] if drafted.exists() else [])]
        return sorted({entry["snapshot"]: entry for entry in entries}.values(), key=lambda entry: entry["date"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"reports/drift/{HISTORY} is damaged. Restore it, or delete it to start anew.") from None


def publish_drift(workspace: Workspace) -> None:
    folder, kept = workspace.data / "drift", workspace.reports / "drift"
    if (folder / ENTRY).exists():
        _copy(folder / SNAPSHOT, kept / read_json(folder / ENTRY)["snapshot"])
        write_json(drift_history(workspace), kept / HISTORY)
    if (folder / PAGE).exists():  # not where a workspace's own graph has frozen the monitor
        _copy(folder / PAGE, workspace.reports / PAGE)


def _copy(source: Path, target: Path) -> None:
    if not is_copy(source, target):
        copy_file(source, target)
