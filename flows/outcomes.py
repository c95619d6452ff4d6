"""How flows and tasks end: states whose names and messages say what happened."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from prefect.states import Cancelled, Completed, Failed, State

from lendfolio.errors import CancelledError, LendfolioError, explained
from lendfolio.reports.facts import Facts
from lendfolio.reports.sentences import advice, verdicts
from lendfolio.workspace import Workspace
from lendfolio.workspace.withholding import why_withheld

EXPLAINED = (LendfolioError, OSError)
Parameters = ParamSpec("Parameters")


def without_traceback(work: Callable[Parameters, Any]) -> Callable[Parameters, Any]:
    """Prefect logs a traceback for whatever is raised. A failure that the user can remedy is returned instead."""

    @wraps(work)
    def concluded(*arguments: Parameters.args, **options: Parameters.kwargs) -> Any:
        try:
            return work(*arguments, **options)
        except CancelledError as error:
            return Cancelled(message=str(error), data=error)
        except EXPLAINED as error:
            return Failed(message=explained(error), data=error)

    return concluded


def is_news(record: logging.LogRecord) -> bool:
    """A filter for a served run's log, to which Prefect adds the traceback of a failure that it has reported."""
    return not (record.exc_info and isinstance(record.exc_info[1], EXPLAINED))


def is_passing(state: State) -> bool:
    return isinstance(state.data, LendfolioError) and state.data.is_passing


def after_publishing(workspace: Workspace, facts: Facts, result: Any = None) -> State:
    if reason := facts["portfolio"]["reason"]:
        return Completed(name="Withheld" if why_withheld(workspace) else "NoOrders", message=reason, data=result)
    return Completed(name=_health(facts["monitor"]), message=" ".join(advice(facts)), data=result)


def after_monitoring(findings: Any) -> State:
    return Completed(name=_health(findings), message=" ".join(verdicts(findings)), data=findings)


def _health(findings: Any) -> str:
    if findings["performance"]["verdict"] == "degraded":
        return "Degraded"
    return "Drifted" if findings["drift"]["verdict"] == "drifted" else "Completed"
