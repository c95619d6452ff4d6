"""The MLflow run behind each version: its settings, its figures and its card."""

import time
from typing import Any

from lendfolio.mlflow_plugin import ROOT
from lendfolio.valuation.card import Card

CARD = "card.json"


def start_run(client: Any, name: str, location: str | None, card: Card) -> Any:
    """In the experiment `name`, whose files go to `location`, or with None to the server's own store."""
    from mlflow.entities import Metric, Param

    title = f"{card['loans']:,} {'simulated ' if card['simulated'] else ''}loans on {card['snapshot_date']}"
    run = client.create_run(_experiment(client, name, location), run_name=title)
    settings = [
        Param(f"{section}.{key}", str(value))
        for section, values in card.get("settings", {}).items()
        for key, value in values.items()
    ]
    now = int(time.time() * 1000)
    client.log_batch(run.info.run_id, [Metric(key, value, now, 0) for key, value in _figures(card).items()], settings)
    return run.info


def _figures(card: Card) -> dict[str, float]:
    figures = {key: value for key, value in card["validation"].items() if isinstance(value, int | float)}
    counts = {"validation_loans": figures["loans"], "loans": card["loans"], "features": len(card["features"])}
    return figures | counts | {f"loans_{status}": count for status, count in card["statuses"].items()}


def _experiment(client: Any, name: str, location: str | None) -> str:
    """One that was deleted, or that keeps its files in the wrong place, gives up its name to a new one."""
    if found := client.get_experiment_by_name(name):
        is_deleted, key = found.lifecycle_stage == "deleted", str(found.experiment_id)
        if not is_deleted and found.artifact_location.startswith(ROOT) == str(location).startswith(ROOT):
            return key
        if is_deleted:  # only an active experiment can be renamed
            client.restore_experiment(key)
        client.rename_experiment(key, f"{name} (earlier, {key})")
        if is_deleted:
            client.delete_experiment(key)
    return str(client.create_experiment(name, location))
