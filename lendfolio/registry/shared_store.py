"""An MLflow store at an address: a server, or a database."""

import os
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from lendfolio.errors import ServerError, SettingsError
from lendfolio.process import environment

# Unless the user has set them.
MANNERS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # or a server that is down would be tried for minutes
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # which would spoil --json
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


def connect(uri: str) -> Any:
    from mlflow import MlflowClient

    try:
        with asking_mlflow():
            client = MlflowClient(uri, uri)
            client.search_registered_models(max_results=1)
    except ImportError as error:
        raise SettingsError(f"registry.tracking_uri needs a database driver ({error}). Install it.") from None
    return client


@contextmanager
def asking_mlflow() -> Iterator[None]:
    """Quietly, and with its failures explained."""
    from mlflow.exceptions import MlflowException

    try:
        with environment({name: value for name, value in MANNERS.items() if name not in os.environ}):
            yield
    except MlflowException as error:
        cause = textwrap.shorten(error.message, 200, placeholder=" …")
        if error.get_http_status_code() < HTTPStatus.INTERNAL_SERVER_ERROR:
            raise SettingsError(f"MLflow refused a request. Check the registry's settings. It said: {cause}") from None
        raise ServerError(f"MLflow does not answer. Start it, or correct registry.tracking_uri. ({cause})") from None
