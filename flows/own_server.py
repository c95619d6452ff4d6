"""A Prefect server on loopback, with its database in the workspace. Its process imports little but this module."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait
from pathlib import Path

from lendfolio.errors import BusyError
from lendfolio.process import collect_rarely, die_with_parent

HOST = "127.0.0.1"
STARTS = 3  # a server that dies is replaced, but not for ever


@contextmanager
def own_server(home: Path, port: int | None) -> Iterator[str]:
    """Yield its API's address at once. A `port` adds the UI and the schedules."""
    try:
        listener = socket.create_server((HOST, port or 0))
    except OSError:
        raise BusyError(f"Port {port} is taken. Choose another with --port.") from None
    origin = f"http://{HOST}:{listener.getsockname()[1]}"
    arguments = (listener, home, origin, port is not None)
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
