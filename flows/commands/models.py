"""The registry: versions, decisions, promotion and rollback."""

from typing import TYPE_CHECKING, Any

import click

from flows.commands.output import json_option, show, table

if TYPE_CHECKING:
    from lendfolio.registry import Registry
    from tasks.workspace import Workspace

version_argument = click.argument("number", metavar="[VERSION]", type=int, required=False)
why_option = click.option("--why", default="No reason was given.", help="The reason, for the log.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def models(context: click.Context, as_json: bool) -> None:
    """List, show, promote and roll back the registered models."""
    if not context.invoked_subcommand:
        context.invoke(list_models, as_json=as_json)


@models.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """Every version, oldest first."""
    versions = _registry()[1].versions()
    rows = [
        (
            *(it["version"], ", ".join(it["aliases"]), it["created"], f"{int(it['loans']):,}", it["snapshot_date"]),
            *(f"{float(it['auc']):.3f}", "simulated" * (it["simulated"] == "True")),
        )
        for it in versions
    ]
    header = ("version", "alias", "created (UTC)", "loans", "book's date", "AUC", "")
    show(as_json, versions, table(header, rows) if rows else "No model is registered yet. Run `lendfolio run`.")


@models.command("show")
@version_argument
@json_option
def show_model(number: int | None, as_json: bool) -> None:
    """A version's card and the decisions on it; by default, the champion's."""
    from lendfolio.reports import describe_model
    from lendfolio.storage import read_card
    from tasks.workspace.models import required_champion

    workspace, registry = _registry()
    version = required_champion(workspace) if number is None else registry.version(number)
    card = read_card(registry.path(version))
    decisions = [
        decision for decision in registry.decisions() if version.number in (decision["version"], decision["previous"])
    ]
    result = {"version": version.number, "bundle": version.bundle, "card": card, "decisions": decisions}
    show(as_json, result, "\n".join([f"Version {version.number}", *describe_model(card)]), _log(decisions))


@models.command("log")
@json_option
def show_log(as_json: bool) -> None:
    """Every decision: who, when and why. --json adds the evidence."""
    decisions = _registry()[1].decisions()
    show(as_json, decisions, _log(decisions))


@models.command()
@version_argument
@why_option
@json_option
def promote(number: int | None, why: str, as_json: bool) -> None:
    """Make a version the champion; by default, the challenger."""
    _crown("promoted", number, why, as_json)


@models.command()
@version_argument
@why_option
@json_option
def rollback(number: int | None, why: str, as_json: bool) -> None:
    """Go back to an earlier champion; by default, the one before this."""
    _crown("rolled back", number, why, as_json)


def _registry() -> tuple["Workspace", "Registry"]:
    from tasks.workspace import Workspace
    from tasks.workspace.models import current_champion, registry_of

    workspace = Workspace.find()
    current_champion(workspace)
    return workspace, registry_of(workspace)


def _crown(action: str, number: int | None, why: str, as_json: bool) -> None:
    from lendfolio.errors import SettingsError
    from tasks import champion

    workspace, registry = _registry()
    with workspace.in_turn():
        usual = registry.predecessor if action == "rolled back" else lambda: registry.aliased("challenger")
        if not (version := usual() if number is None else registry.version(number)):
            raise SettingsError("There is no challenger. Name a version from `lendfolio models list`.")
        if version == registry.aliased("champion"):
            raise SettingsError(f"Version {version.number} is the champion already. See `lendfolio models list`.")
        decision = registry.decide(action, version, why)
        champion.run(workspace)
    show(as_json, decision, f"Version {version.number} is the champion. `lendfolio run` makes new orders with it.")


def _log(decisions: list[dict[str, Any]]) -> str:
    keys = ("when", "who", "version", "action", "why")
    return table(keys, ([decision[key] for key in keys] for decision in decisions))
