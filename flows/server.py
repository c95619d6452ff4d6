"""Which Prefect server a workspace uses, and pointing Prefect at it."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies

from flows.own_server import HOST, own_server
from lendfolio.errors import ServerError
from lendfolio.files import write_text
from lendfolio.process import environment
from lendfolio.workspace import Workspace

START_LIMIT = 180  # seconds
# We print the progress ourselves. With Prefect's five retries, a run that lost its server would hang for minutes.
CLIENT_DEFAULTS = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL", "PREFECT_CLIENT_MAX_RETRIES": "3"}
OWN_REMEDY = "Run again, and see .lendfolio/prefect/server.log."


class Api(NamedTuple):
    url: str
    remedy: str  # if it does not answer
    is_own: bool = False  # started for this process

    def silence(self, cause: object = "no connection") -> ServerError:
        fault = f"The Prefect server at {self.url} does not answer ({cause})."
        return ServerError(f"{fault} Whatever was published is whole. {self.remedy}")


@contextmanager
def prefect_api(workspace: Workspace, port: int | None = None) -> Iterator[Api]:
    """Point Prefect at the standing server, or at one that lives for this block. A `port` adds its UI and schedules."""
    with ExitStack() as stack:
        stack.enter_context(environment(_client_variables(workspace)))  # Prefect reads them when it is imported
        if not (api := standing_api(workspace)):
            api = Api(stack.enter_context(own_server(workspace.private / "prefect", port)), OWN_REMEDY, is_own=True)
        stack.enter_context(environment({"PREFECT_API_URL": api.url}))

        import httpx
        from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, Settings, temporary_settings

        stack.enter_context(temporary_settings({PREFECT_API_URL: api.url, PREFECT_UI_URL: Settings().ui_url}))
        try:
            if error := _ill_health():
                raise api.silence(error)
            try:
                yield api
            finally:
                _flush()
        except httpx.HTTPError as error:
            raise api.silence(error) from None


def is_answering() -> bool:
    return _ill_health() is None


def note_served(workspace: Workspace, api: Api) -> None:
    write_text(api.url, workspace.private / "server.url")


def last_served(workspace: Workspace) -> str | None:
    """The address that `lendfolio serve` uses here, or used last."""
    return path.read_text() if (path := workspace.private / "server.url").exists() else None


def _client_variables(workspace: Workspace) -> dict[str, str]:
    variables = {name: os.environ.get(name, value) for name, value in CLIENT_DEFAULTS.items()}
    if "PREFECT_HOME" not in os.environ and not Path("~/.prefect").expanduser().exists():
        variables["PREFECT_HOME"] = str(workspace.private / "prefect")  # or Prefect would make that folder
        workspace.private.mkdir(exist_ok=True)
    direct = getproxies().get("no", "")  # an office's proxy cannot reach our loopback
    return variables | {"no_proxy": "*" if direct == "*" else f"{HOST},{direct}"}


def standing_api(workspace: Workspace) -> Api | None:
    """The one that `lendfolio serve` uses if it is running here, or else the one that Prefect's settings name."""
    if workspace.is_served and (url := last_served(workspace)):
        return Api(url, "`lendfolio serve` uses it: see what that says, and run again.")
    if url := os.environ.get("PREFECT_API_URL"):
        return Api(url, "PREFECT_API_URL names it: start that server, or unset the variable.")

    from prefect.settings import Settings

    if not (url := Settings().api.url) or _was_own_and_is_free(workspace, url):
        return None
    return Api(url, "Your Prefect profile names it: start that server, or run `prefect config unset PREFECT_API_URL`.")


def _was_own_and_is_free(workspace: Workspace, url: str) -> bool:
    """People point their profile at the server of `lendfolio serve`, so that `prefect` commands reach it."""
    address, has_served_ui = urlsplit(url.replace("//localhost:", f"//{HOST}:")), workspace.private / "prefect" / "ui"
    if address.geturl().rstrip("/") != last_served(workspace) or address.hostname != HOST or not has_served_ui.exists():
        return False
    with socket.socket() as probe:
        return probe.connect_ex((HOST, address.port)) != 0


def _ill_health() -> Exception | None:
    from prefect import get_client

    with get_client(sync_client=True, httpx_settings={"timeout": START_LIMIT}) as client:
        return client.api_healthcheck()


def _flush() -> None:
    """Task states and logs are sent in the background."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=5)
    APILogWorker.drain_all(timeout=5)
