"""An MLflow store at an address: a server, or a database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from lendfolio.errors import ServerError, SettingsError
from lendfolio.process import environment

RETRIES = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"


def connect(uri: str) -> Any:
    from mlflow import MlflowClient

    try:
        # By default MLflow would go on trying a server that is down for four minutes.
        with explaining_failures(), environment({RETRIES: os.environ.get(RETRIES, "2")}):
            client = MlflowClient(uri, uri)
            client.search_registered_models(max_results=1)
    except ImportError as error:
        raise SettingsError(f"registry.tracking_uri needs a database driver ({error}). Install it.") from None
    return client


@contextmanager
def explaining_failures() -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        cause = error.message.splitlines()[0][:300]
        if error.get_http_status_code() < HTTPStatus.INTERNAL_SERVER_ERROR:
            raise SettingsError(f"MLflow refused a request: {cause} Check the registry's settings.") from None
        raise ServerError(f"MLflow does not answer: {cause} Start it, or correct registry.tracking_uri.") from None
