"""Telling people, through Prefect's notification blocks."""

import logging
from typing import Any

from prefect import get_run_logger
from prefect.blocks.core import Block
from prefect.blocks.notifications import AbstractAppriseNotificationBlock  # noqa: F401  (registers the block types)
from prefect.utilities.asyncutils import run_coro_as_sync

from lendfolio.workspace import Workspace

log = logging.getLogger(__name__)


def alert(workspace: Workspace, subject: str, body: str) -> None:
    """An alert that cannot be sent is logged, and stops nothing."""
    get_run_logger().warning("%s: %s", subject, body)
    log.debug("%s: %s", subject, body)  # a command prints this itself, so only `serve` shows it
    for name in workspace.params.operations.alert_blocks:
        try:
            run_coro_as_sync(_notify(name, f"Lendfolio, {workspace.name}: {subject}", body))
        except Exception as error:
            for logger in (log, get_run_logger()):
                logger.error("The alert could not be sent through %s: %s", name, error)


async def _notify(name: str, subject: str, body: str) -> None:
    block: Any = await Block.aload(name)
    await block.notify(body=body, subject=subject)
