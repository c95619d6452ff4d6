"""The registry: versions, decisions, promotion, rollback and scoring over HTTP."""

from typing import TYPE_CHECKING

import click

from lendfolio.cli.shared import here, json_option, show

if TYPE_CHECKING:
    from lendfolio.registry import Action, Decision

version_argument = click.argument("number", metavar="[VERSION]", type=int, required=False)
why_option = click.option("--why", default="No reason was given.", help="The reason, for the log.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def models(context: click.Context, as_json: bool) -> None:
    """List, show, promote, roll back and serve the registered models."""
    if not context.invoked_subcommand:
        context.invoke(list_models, as_json=as_json)


@models.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """Every version, oldest first."""
    from lendfolio.reports import table
    from lendfolio.workspace import models

    versions = models.versions(here())
    rows = [
        (
            *(it["version"], ", ".join(it["aliases"]), it["created"], f"{int(it['loans']):,}", it["snapshot_date"]),
            *(f"{float(it['auc']):.3f}", "simulated" if it["simulated"] == "True" else ""),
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
    from lendfolio.workspace.models import details

    found = details(here(), number)
    card = "\n".join([f"Version {found['version']}", *describe_model(found["card"])])
    show(as_json, found, card, _log(found["decisions"]))


@models.command("log")
@json_option
def show_log(as_json: bool) -> None:
    """Every decision: who, when and why. --json adds the evidence."""
    from lendfolio.workspace import models

    decisions = models.decisions(here())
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


@models.command()
@click.option("--port", type=click.IntRange(0, 65535), default=5001, show_default=True, help="0 takes any free one.")
def serve(port: int) -> None:
    """Score over MLflow's scoring server on 127.0.0.1, always with the champion of the moment."""
    from lendfolio.workspace.model_server import serve_champion

    serve_champion(here(), port)


@models.command()
@why_option
@json_option
def keep(why: str, as_json: bool) -> None:
    """Let a degraded champion go on placing unattended orders, until the book has another month."""
    from lendfolio.workspace.withholding import keep_champion

    decision = keep_champion(here(), why)
    show(as_json, decision, f"Version {decision['version']} is kept, until the book has another month.")


def _crown(action: "Action", number: int | None, why: str, as_json: bool) -> None:
    from lendfolio.workspace.models import crown

    decision = crown(here(), action, number, why)
    show(as_json, decision, f"Version {decision['version']} is the champion. `lendfolio run` makes new orders with it.")


def _log(decisions: list["Decision"]) -> str:
    from lendfolio.reports import table

    rows = ((it["when"], it["who"], it["version"], it["action"], it["why"]) for it in decisions)
    return table(("when", "who", "version", "action", "why"), rows)
