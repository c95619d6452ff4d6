"""When a run that nobody watches must place no orders, and how a person lets it go on."""

from lendfolio.errors import SettingsError
from lendfolio.files import read_json, read_parquet
from lendfolio.loans.timeline import snapshot_date
from lendfolio.registry import Decision
from lendfolio.workspace.folder import Workspace
from lendfolio.workspace.models import export_champion, exported_record, registry_of, required_champion
from lendfolio.workspace.request import staleness

REMEDY = "Retrain, choose another version with `lendfolio models promote`, or go on with `lendfolio models keep`."


def why_withheld(workspace: Workspace) -> str | None:
    """It reads what the stages `score` and `monitor` wrote."""
    if not workspace.request.today:
        return None
    if is_in_doubt(workspace):
        return f"Orders are withheld: the champion has degraded. {_performance(workspace)['reason']} {REMEDY}"
    return staleness(workspace, read_parquet(workspace.data / "scores" / "scores.parquet", ["snapshot_date"]))


def is_in_doubt(workspace: Workspace) -> bool:
    """Whether the champion has degraded, and nobody has chosen to keep it since the book's last month came."""
    if _performance(workspace)["verdict"] != "degraded":
        return False
    champion, month = read_json(exported_record(workspace)), _last_month(workspace)
    return not any(
        (it["action"], it["bundle"]) == ("kept", champion["bundle"]) and it["evidence"]["month"] == month
        for it in champion["decisions"]
    )


def keep_champion(workspace: Workspace, why: str) -> Decision:
    """A person's choice to go on with a degraded champion. It holds until the book has another month."""
    with workspace.in_turn():
        champion = required_champion(workspace)
        if not (workspace.data / "monitor.json").exists() or _performance(workspace)["verdict"] != "degraded":
            raise SettingsError("The last check did not find the champion degraded. See `lendfolio monitor`.")
        evidence = {"month": _last_month(workspace), "finding": _performance(workspace)["reason"]}
        decision = registry_of(workspace).decide("kept", champion, why, evidence)
        export_champion(workspace)
    return decision


def _performance(workspace: Workspace) -> dict[str, str]:
    return dict(read_json(workspace.data / "monitor.json")["performance"])


def _last_month(workspace: Workspace) -> str:
    return f"{snapshot_date(read_parquet(workspace.loans, ['snapshot_date'])):%Y-%m}"
