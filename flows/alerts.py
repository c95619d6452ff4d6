"""Telling people, through the Prefect blocks that `operations.alert_blocks` names."""

import logging
import re
from contextlib import suppress
from typing import TypedDict

from prefect.client.schemas.objects import FlowRun
from prefect.logging.loggers import flow_run_logger
from prefect.utilities.urls import url_for

from flows.delivery import DeliveryError, deliver
from lendfolio.errors import SettingsError
from lendfolio.files import read_json, write_json
from lendfolio.workspace import Workspace
from lendfolio.workspace.opening import find_workspace

log = logging.getLogger(__name__)

MEMO = "alerts.json"
CHAT_MARKUP = re.compile(r"<(?=\S)|@(?=\w)|\](?=\()")  # the starts of mentions, tags and links


class Addressing(TypedDict):
    sender: str
    blocks: list[str]


def alert(run: FlowRun, subject: str, body: str) -> None:
    """From the workspace that holds the current folder. An alert that cannot be sent is logged, and stops nothing."""
    workspace, in_prefect = find_workspace(), flow_run_logger(run)
    in_prefect.warning("%s: %s", subject, body)
    log.debug("%s: %s", subject, body)  # a command prints this itself, so only `serve` shows it
    addressing = addressing_of(workspace)
    title = f"Lendfolio, {addressing['sender']}: {subject}"
    link = url_for(run) if run.deployment_id else None  # a command's own server is gone before anyone could look
    text = "\n".join(filter(None, [inert(f"{body}\n\nWorkspace: {workspace.root}"), link]))
    for name in addressing["blocks"]:
        try:
            deliver(name, title, text)
            level, outcome = logging.INFO, f"The alert was delivered through {name}."
        except DeliveryError as error:
            level, outcome = logging.ERROR, f"The alert could not be sent through {name}: {error}"
        for logger in (log, in_prefect):
            logger.log(level, "%s", outcome)


def addressing_of(workspace: Workspace) -> Addressing:
    """As the settings have it. It is remembered, so that people can still be told when those cannot be read."""
    memo, remembered = workspace.private / MEMO, Addressing(sender=workspace.root.name, blocks=[])
    with suppress(OSError, ValueError):
        remembered = read_json(memo)
    try:
        addressing = Addressing(sender=workspace.name, blocks=list(workspace.params.operations.alert_blocks))
    except (SettingsError, OSError):
        return remembered
    if addressing != remembered:
        with suppress(OSError):  # a full disk is worth an alert too
            write_json(addressing, memo)
    return addressing


def inert(text: str) -> str:
    """It reads the same, but a chat finds no mention or link in an id or a file's name."""
    return CHAT_MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
