"""Running unattended, or doing once what the schedules do."""

from typing import TYPE_CHECKING

import click

from lendfolio.cli.shared import here, json_option, show

if TYPE_CHECKING:
    from flows.results import Retraining


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=4200, show_default=True, help="On 127.0.0.1.")
def serve(port: int) -> None:
    """Serve orders and monitoring on their schedules, and retraining on the monitor's event.

    It starts a Prefect server, unless PREFECT_API_URL or your Prefect profile names one.
    """
    from flows import serving

    serving.serve(here(), port)


@click.command()
@click.option("--retrain/--no-retrain", default=True, help="Whether a degraded champion starts a retrain.")
@json_option
def monitor(retrain: bool, as_json: bool) -> None:
    """Check the champion against the newest book and listings."""
    from flows import launch
    from lendfolio.reports.sentences import verdicts

    found = launch.monitor(may_retrain=retrain)
    outcome = "A retrain was requested." if found["retrain"] else None
    show(as_json, found, "\n".join(verdicts(found)), _decided(found["decision"]) if "decision" in found else outcome)


@click.command()
@json_option
def retrain(as_json: bool) -> None:
    """Train a challenger on the newest book, put it through the gate, and publish orders."""
    from flows import launch

    decision = launch.retrain()
    show(as_json, decision, _decided(decision))


def _decided(decision: "Retraining") -> str:
    return f"{decision['outcome']}. {decision['why']}"
