"""Where things are in a workspace."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lendfolio.errors import BusyError
from lendfolio.parallel import Mapper
from lendfolio.settings.data import DataSettings
from lendfolio.workspace.params import Params, load_params

KINDS = ("loans", "listings", "bids")
SIMULATED = "simulated-marketplace.csv"
LITTER = (".", "~$", "Thumbs.db", "desktop.ini")  # what file managers and spreadsheets leave beside a file


@dataclass(frozen=True)
class Request:
    """What is asked of one run alone."""

    portfolio: dict[str, Any] = field(default_factory=dict)  # in place of those settings
    today: date | None = None  # given to a run that nobody watches, which then refuses stale data


class Workspace:
    def __init__(self, root: Path, request: Request | None = None, mapper: Mapper = map) -> None:
        self.root, self.request, self.mapper = Path(root).resolve(), request or Request(), mapper
        self.data, self.models, self.metrics = self.root / "data", self.root / "models", self.root / "metrics"
        self.params_file, self.graph_file = self.root / "params.yaml", self.root / "dvc.yaml"
        self.raw, self.raw_pointer = self.data / "raw", self.data / "raw.dvc"
        self.gx = self.root / "gx"  # the Great Expectations project
        self.loans = self.data / "book" / "loans.parquet"
        self.reports, self.ledger = self.root / "reports", self.root / "ledger"
        self.studies, self.published_facts = self.reports / "studies", self.reports / "summary.json"
        self.decision = self.models / "decision.json"  # the gate's, on the newest candidate
        self.private = self.root / ".lendfolio"  # locks, backups and Prefect's database
        self.import_memo = self.private / "imports.json"
        self.runs, self.serving_lock = self.private / "runs", FileLock(self.private / "serve.lock", timeout=1)

    @cached_property
    def params(self) -> Params:
        return load_params(self.params_file)

    @property
    def listing_settings(self) -> DataSettings:
        """How listings are read: a stated snapshot date is the book's, not theirs."""
        return self.params.data.model_copy(update={"snapshot_date": None})

    @property
    def mapping(self) -> Path | None:
        return path if (path := self.root / "mapping.yaml").exists() else None

    @property
    def name(self) -> str:
        return self.params.operations.name or re.sub(r"[^\w .-]", "-", self.root.name)

    @property
    def is_served(self) -> bool:
        """Whether `lendfolio serve` is running here."""
        try:
            with self.serving_lock.acquire(0):
                return False
        except Timeout:
            return True

    @property
    def is_experiment(self) -> bool:
        return "DVC_EXP_BASELINE_REV" in os.environ

    def own_files(self, kind: str) -> list[Path]:
        """The user's loans, listings or bids."""
        folder = self.raw / kind
        files = (path for path in folder.rglob("*") if path.is_file() and path.name != SIMULATED)
        return sorted(p for p in files if not any(part.startswith(LITTER) for part in p.relative_to(folder).parts))

    def inputs(self, kind: str) -> list[Path]:
        """The simulated marketplace stands in until the user adds a loan book."""
        return self.own_files(kind) if self.own_files("loans") else list((self.raw / kind).glob(SIMULATED))

    def in_turn(self) -> AbstractContextManager[None]:
        """The lock, for a short job that would rather wait for a run than fail."""
        return self.locked(patience=600)

    @contextmanager
    def locked(self, patience: float = 0) -> Iterator[None]:
        """The system frees the lock when its holder dies, however that happens."""
        self.private.mkdir(exist_ok=True)
        try:
            held = FileLock(self.private / "workspace.lock", is_singleton=True).acquire(patience)
        except Timeout:
            raise BusyError(f"Another command is working in {self.root}. Try again when it has finished.") from None
        with held:
            yield
