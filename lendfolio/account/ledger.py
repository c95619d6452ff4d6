"""The record of what was proposed, placed and cancelled.

    lists/<id>/   a proposal: list.json, orders.parquet and whatever its maker keeps beside them
    owned/        one numbered file for each mark or statement of outside holdings

`owned/` alone decides what is owned, and its files are added whole and never changed. No file holds a path.
Files of an earlier format are converted as they are read.
"""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypedDict

import polars as pl

from lendfolio.account.stakes import STAKES, valid_stakes
from lendfolio.errors import InputError
from lendfolio.files import read_json, read_parquet, write_json, write_parquet
from lendfolio.formats import Format
from lendfolio.loans.tables import as_polars

LEDGER = Format("ledger")
RESTORE = "Restore it from version control or a backup."
STATUSES = ("proposed", "placed", "cancelled")
MARKS = pl.Schema([*STAKES.items(), ("list_id", pl.String), ("status", pl.String), ("by_name", pl.Boolean)])


class ModelUsed(TypedDict):
    version: int
    bundle: str
    training_data: str


class DataUsed(TypedDict):
    basis: str
    listings: int
    listings_date: str | None


class HoldingsCounted(TypedDict):
    stakes: int
    amount: float


class CodeUsed(TypedDict):
    version: str
    hash: str


class Manifest(TypedDict):
    """What an order list was made from."""

    model: ModelUsed
    data: DataUsed
    holdings: HoldingsCounted
    parameters: dict[str, Any]  # the portfolio settings
    code: CodeUsed


class Marked(TypedDict):
    id: str
    status: str
    orders: int  # that changed
    amount: float
    unchanged: int
    also_placed_in_other_lists: list[str]


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        self.owned_folder = self.folder / "owned"

    def create(self) -> None:
        """Make `owned_folder` exist, for a pipeline to depend on."""
        if not (marker := self.owned_folder / "format.json").exists():
            write_json({"format": LEDGER.current}, marker)

    def id_of(self, orders: Any) -> str:
        """The same orders are the same proposal until something is marked, so that no old mark applies to new ones."""
        content = valid_stakes(orders).sort("loan_id").write_csv() + " ".join(path.name for path in self._event_files())
        return hashlib.sha256(content.encode()).hexdigest()[:10]

    def record(self, orders: Any, manifest: Manifest) -> str:
        """Keep a proposal as the latest, and return its id. One that is proposed again keeps its first manifest."""
        orders = as_polars(orders)
        list_id = self.id_of(orders)
        folder = self.folder / "lists" / list_id
        if (folder / "list.json").exists():
            manifest = self.manifest(list_id)
        else:
            write_parquet(orders.with_columns(pl.col("loan_id").cast(pl.String)), folder / "orders.parquet")
        write_json(_stamped({"manifest": manifest}), folder / "list.json")  # last, so a crash shows no half of a list
        return list_id

    def list_folder(self, list_id: str) -> Path:
        """The folder of the list whose id is, or alone begins with, `list_id`. `latest` is the last one proposed."""
        if list_id == "latest" and self._list_files():
            return max(self._list_files(), key=lambda path: _read(path)["recorded"]).parent
        found = [path.parent for path in self._list_files() if list_id and path.parent.name.startswith(list_id.lower())]
        if len(found) != 1:
            cause = "More than one order list has an id beginning" if found else "No order list has the id"
            raise InputError(f"{cause} {list_id!r}. `lendfolio orders list` shows the ids.")
        return found[0]

    def manifest(self, list_id: str) -> Manifest:
        manifest: Manifest = _read(self.list_folder(list_id) / "list.json")["manifest"]
        return manifest

    def orders(self, list_id: str) -> pl.DataFrame:
        """A list as it was recorded, with each order's `order_status` last."""
        return _with_status(self.list_folder(list_id), self._marks())

    def lists(self) -> pl.DataFrame:
        """Oldest first: `id, recorded, orders, amount`, and how much of it is `proposed`, `placed` and `cancelled`."""
        marks, rows = self._marks(), []
        for path in self._list_files():
            orders = _with_status(path.parent, marks)
            sums = [orders.filter(order_status=status)["amount"].sum() for status in STATUSES]
            rows.append((path.parent.name, _read(path)["recorded"], orders.height, sum(sums), *sums))
        schema = {"id": pl.String, "recorded": pl.String, "orders": pl.Int64}
        money = dict.fromkeys(("amount", *STATUSES), pl.Float64)
        return pl.DataFrame(rows, schema | money, orient="row").sort("recorded", "id")

    def mark(self, list_id: str, status: Literal["placed", "cancelled"], loan_ids: tuple[str, ...] = ()) -> Marked:
        """Mark the named orders, or the whole list, and say what changed. Marking twice changes nothing.

        A mark made by name outranks any on the whole list, so cancelling the rest of a list frees no placed money.
        """
        folder = self.list_folder(list_id)
        marks = self._marks()
        named, orders = marks.filter(list_id=folder.name, by_name=True), _with_status(folder, marks)
        if strangers := sorted(set(loan_ids) - set(orders["loan_id"])):
            raise InputError(
                f"List {folder.name} has no order for {', '.join(map(repr, strangers))}, so nothing was marked. "
                f"`lendfolio orders show {folder.name}` shows its loans."
            )
        if loan_ids:
            orders = orders.filter(pl.col("loan_id").is_in(list(loan_ids)))
            marked = orders.join(named.filter(status=status), on="loan_id", how="anti")
        else:
            marked = orders.join(named, on="loan_id", how="anti").filter(pl.col("order_status") != status)
        changed = marked.filter(pl.col("order_status") != status)
        if marked.height:
            rows = valid_stakes(marked).to_dict(as_series=False)
            self._append({"event": status, "list_id": folder.name, "by_name": bool(loan_ids), "stakes": rows})
        elsewhere = marks.filter(pl.col("list_id") != folder.name, status="placed")
        return {
            "id": folder.name,
            "status": status,
            "orders": changed.height,
            "amount": float(changed["amount"].sum()),
            "unchanged": orders.height - changed.height,
            "also_placed_in_other_lists": changed.join(elsewhere, on="loan_id", how="semi")["loan_id"].sort().to_list(),
        }

    def set_outside(self, holdings: Any) -> None:
        """State all that was bought elsewhere (`loan_id, amount`), in place of any earlier statement."""
        holdings = valid_stakes(holdings)
        if not holdings.equals(self.outside()):
            self._append({"event": "outside", "stakes": holdings.to_dict(as_series=False)})

    def outside(self) -> pl.DataFrame:
        statements = [event for event in self._events() if event["event"] == "outside"]
        return pl.DataFrame(statements[-1]["stakes"] if statements else None, STAKES)

    def stakes(self, outside: Any = None) -> pl.DataFrame:
        """Every placed order and outside holding. `outside` stands in for the stored statement without changing it."""
        placed = self._marks().filter(status="placed").select(STAKES.names())
        return pl.concat([placed, self.outside() if outside is None else valid_stakes(outside)])

    def placed_lists(self) -> Iterator[tuple[Path, pl.DataFrame]]:
        """The folder and the placed orders of each list that has any, and that this workspace has."""
        placed = self._marks().filter(status="placed")
        for folder in (path.parent for path in self._list_files() if path.parent.name in placed["list_id"]):
            yield folder, _with_status(folder, placed).filter(order_status="placed")

    def _list_files(self) -> list[Path]:
        return sorted(self.folder.glob("lists/*/list.json"))

    def _event_files(self) -> list[Path]:
        files = sorted(self.owned_folder.glob("[0-9]" * 6 + "-*.json"))
        numbers = set(map(_number, files))
        if lost := set(range(1, len(numbers) + 1)) - numbers:
            raise InputError(f"The file numbered {min(lost):06} is missing from {self.owned_folder}. {RESTORE}")
        return files

    def _events(self) -> list[dict[str, Any]]:
        return [_read(path) for path in self._event_files()]

    def _marks(self) -> pl.DataFrame:
        """The latest mark of each order that has one."""
        marks = [
            pl.DataFrame(event["stakes"], STAKES).with_columns(
                list_id=pl.lit(event["list_id"]), status=pl.lit(event["event"]), by_name=pl.lit(event["by_name"])
            )
            for event in self._events()
            if event["event"] != "outside"
        ]
        return pl.concat([MARKS.to_frame(), *marks]).unique(["list_id", "loan_id"], keep="last", maintain_order=True)

    def _append(self, event: dict[str, Any]) -> None:
        # The digest keeps two writers, or two clones that are merged, from taking the same name.
        number = 1 + max(map(_number, self._event_files()), default=0)
        digest = hashlib.sha256(json.dumps(event).encode()).hexdigest()[:8]
        self.create()
        write_json(_stamped(event), self.owned_folder / f"{number:06}-{digest}.json")


def _with_status(folder: Path, marks: pl.DataFrame) -> pl.DataFrame:
    try:
        orders = read_parquet(folder / "orders.parquet")
    except (pl.exceptions.PolarsError, OSError):
        raise _damaged(folder / "orders.parquet") from None
    statuses = marks.filter(list_id=folder.name).select("loan_id", order_status="status")
    marked = orders.drop("order_status", strict=False).join(statuses, on="loan_id", how="left", maintain_order="left")
    return marked.with_columns(pl.col("order_status").fill_null("proposed"))


def _number(event_file: Path) -> int:
    return int(event_file.name[:6])


def _stamped(content: dict[str, Any]) -> dict[str, Any]:
    return {"format": LEDGER.current, "recorded": datetime.now(UTC).isoformat(timespec="milliseconds")} | content


def _read(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = read_json(path)
        version = content["format"]
    except (ValueError, KeyError, TypeError):
        raise _damaged(path) from None
    return LEDGER.converted(content, version, path)


def _damaged(path: Path) -> InputError:
    return InputError(f"The ledger's file {path} is damaged. {RESTORE}")
