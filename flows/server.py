"""A Prefect server on loopback, with its database in the workspace."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.request import getproxies

from lendfolio.errors import BusyError, ServerError
from lendfolio.process import collect_rarely, die_with_parent, environment

if TYPE_CHECKING:  # the server's own process imports this module, and has no use for a workspace's libraries
    from lendfolio.workspace import Workspace

HOST = "127.0.0.1"
STARTS = 3  # a server that dies is replaced, but not for ever
START_LIMIT = 180  # seconds
# We print the progress ourselves. With Prefect's five retries, a run that lost its server would hang for minutes.
CLIENT_DEFAULTS = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL", "PREFECT_CLIENT_MAX_RETRIES": "3"}


def standing_url(workspace: "Workspace") -> str | None:
    """The API that the user named, or else that of `lendfolio serve` if it is running here."""
    if url := os.environ.get("PREFECT_API_URL"):
        return url
    return (workspace.private / "server.url").read_text() if workspace.is_served else None


@contextmanager
def prefect_api(workspace: "Workspace", port: int | None = None) -> Iterator[str]:
    """Point Prefect at the standing server, or at one that lives for this block. A `port` adds its UI and schedules."""
    with ExitStack() as stack:
        variables = {name: os.environ.get(name, value) for name, value in CLIENT_DEFAULTS.items()}
        if not os.environ.get("PREFECT_API_URL"):
            variables["PREFECT_HOME"] = str(workspace.private / "prefect")
        direct = getproxies().get("no", "")  # an office's proxy cannot reach our loopback
        variables["no_proxy"] = "*" if direct == "*" else f"{HOST},{direct}"
        url = standing_url(workspace) or stack.enter_context(_own_server(workspace, port))
        stack.enter_context(environment(variables | {"PREFECT_API_URL": url}))

        from prefect.settings import PREFECT_API_URL, temporary_settings

        stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
        with _reaching(url):
            _await_health()
            stack.callback(_flush)
            yield url


@contextmanager
def _own_server(workspace: "Workspace", port: int | None) -> Iterator[str]:
    try:
        listener = socket.create_server((HOST, port or 0))
    except OSError:
        raise BusyError(f"Port {port} is taken. Choose another with --port.") from None
    origin = f"http://{HOST}:{listener.getsockname()[1]}"
    arguments = (listener, workspace.private / "prefect", origin, port is not None)
    servers = [multiprocessing.get_context("spawn").Process(target=_serve, args=arguments) for _ in range(STARTS)]
    stopping = threading.Lock()

    def keep_running() -> None:
        # The socket listens throughout, so a request simply waits until a server has started.
        with listener:
            for server in servers:
                if not stopping.acquire(blocking=False):
                    return
                server.start()
                stopping.release()
                wait([server.sentinel])

    threading.Thread(target=keep_running, daemon=True).start()
    try:
        yield f"{origin}/api"
    finally:
        stopping.acquire()
        for server in filter(lambda server: server.is_alive(), servers):
            server.terminate()
            server.join(10)
            server.kill()


def _serve(listener: socket.socket, home: Path, origin: str, is_standing: bool) -> None:
    die_with_parent()
    collect_rarely()
    if hasattr(os, "setsid"):
        os.setsid()  # Ctrl-C must not stop the server before the flow has told it
    home.mkdir(parents=True, exist_ok=True)
    with (home / "server.log").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ.update(
        PREFECT_HOME=str(home),
        PREFECT_UI_API_URL="/api",
        PREFECT_UI_STATIC_DIRECTORY=str(home / "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=origin,  # by default, any web page could start a run
        PREFECT_API_BLOCKS_REGISTER_ON_START=str(is_standing),
        PREFECT_MEMOIZE_BLOCK_AUTO_REGISTRATION=str(is_standing),  # or it would remember a registration that it skipped
        PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL="1",
    )
    import uvicorn
    from prefect.server.api.server import create_app
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    app = TrustedHostMiddleware(create_app(ephemeral=not is_standing), [HOST, "localhost"])
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # uvicorn raises it again once it has shut down
    uvicorn.Server(uvicorn.Config(app, log_level=logging.WARNING, timeout_graceful_shutdown=2)).run([listener])


def _await_health() -> None:
    from prefect import get_client

    with get_client(sync_client=True, httpx_settings={"timeout": START_LIMIT}) as client:
        if error := client.api_healthcheck():
            raise error


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.HTTPError as error:
        raise ServerError(
            f"The Prefect server at {url} does not answer ({error}). Whatever was published is whole. Run again; "
            "if PREFECT_API_URL is set, check that server, and otherwise see .lendfolio/prefect/server.log."
        ) from None


def _flush() -> None:
    """Task states and logs are sent in the background."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=5)
    APILogWorker.drain_all(timeout=5)
