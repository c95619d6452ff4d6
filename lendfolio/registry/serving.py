"""MLflow's scoring server, on loopback, for whichever version is the champion when a request comes."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from mlflow import pyfunc
from mlflow.pyfunc import scoring_server
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from lendfolio.errors import LendfolioError, SettingsError, explained
from lendfolio.registry.version import Version

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
VERSION_HEADER = "Lendfolio-Model-Version"


class ChampionServer:
    """An ASGI application. It would rather answer 503 than score with a version that may have been withdrawn."""

    def __init__(self, champion: Callable[[], Version], model_of: Callable[[Version], Path]) -> None:
        self._champion, self._model_of, self._lock = champion, model_of, threading.Lock()
        self._loaded: tuple[Version, ASGIApp] | None = None

    def current(self) -> ASGIApp:
        with self._lock:
            version = self._champion()
            if not self._loaded or self._loaded[0] != version:
                self._loaded = version, _scoring_with(self._model_of(version), version)
                log.info(f"Scoring with version {version.number}.")
            return self._loaded[1]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        application = await run_in_threadpool(self._application_for, scope)
        await application(scope, receive, send)

    def _application_for(self, request: Scope) -> ASGIApp:
        if request["method"] == "POST" and "content-type" not in Headers(scope=request):  # MLflow would answer 500
            advice = f"The request has no Content-Type. Give one of {', '.join(scoring_server.CONTENT_TYPES)}."
            return _refusal(415, "BAD_REQUEST", advice)
        try:
            return self.current()
        except (LendfolioError, OSError) as error:
            log.warning(explained(error))
            return _refusal(503, "TEMPORARILY_UNAVAILABLE", explained(error))


def serve(server: ChampionServer, port: int) -> None:
    """Until it is interrupted. Port 0 takes any that is free."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise SettingsError(f"Port {port} cannot be used: {error.strerror}. Give another with --port.") from None
    with listener, suppress(KeyboardInterrupt):
        server.current()
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # a bad request is the client's news, and is told to it
        log.info(f"Send listings to http://{HOST}:{listener.getsockname()[1]}/invocations. Ctrl-C stops it.")
        uvicorn.Server(uvicorn.Config(server, lifespan="off", ws="none", log_level="warning")).run([listener])


def _scoring_with(model: Path, version: Version) -> Any:
    application = scoring_server.init(pyfunc.load_model(model.as_uri()))

    @application.middleware("http")
    async def name_the_version(request: Any, answer: Any) -> Any:
        response = await answer(request)
        response.headers[VERSION_HEADER] = str(version.number)
        return response

    return application


def _refusal(status: int, code: str, message: str) -> ASGIApp:
    """In the form of MLflow's own."""
    return JSONResponse({"error_code": code, "message": message}, status)
