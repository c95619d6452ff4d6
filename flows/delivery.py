"""Sending a message through a Prefect block, and knowing whether it arrived."""

import asyncio
import time
from inspect import iscoroutine
from typing import Any, cast

import httpx
from prefect.blocks.abstract import NotificationBlock, NotificationError
from prefect.blocks.core import Block
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.blocks.webhook import Webhook

from lendfolio.errors import LendfolioError

PAUSES = (1, 4)  # seconds before each further try


class DeliveryError(LendfolioError):
    """Its message never has the block's address, which is a secret."""

    def __init__(self, cause: str, is_passing: bool = False) -> None:
        super().__init__(cause)
        self.is_passing = is_passing


def deliver(name: str, subject: str, body: str) -> None:
    """`name` is the block's type and name, such as slack-webhook/credit-team."""
    for pause in PAUSES:
        try:
            return _try_once(name, subject, body)
        except DeliveryError as error:
            if not error.is_passing:
                raise
        time.sleep(pause)
    return _try_once(name, subject, body)


def load_block(name: str) -> NotificationBlock | Webhook:
    try:
        block = cast(Block, Block.load(name))
    except httpx.HTTPError:
        raise DeliveryError("the Prefect server, which keeps the block, does not answer.") from None
    except Exception:
        raise DeliveryError(
            "Prefect has no such block, or it is incomplete. See Blocks in the UI, and name it as TYPE/NAME."
        ) from None
    if not isinstance(block, NotificationBlock | Webhook):
        raise DeliveryError("that kind of block sends no messages. Choose a webhook or a notification block.")
    return block


def _try_once(name: str, subject: str, body: str) -> None:
    block = load_block(name)
    try:
        _send(block, subject, body)
    except httpx.HTTPStatusError as error:
        status, phrase = error.response.status_code, error.response.reason_phrase
        raise DeliveryError(f"it answered {status} {phrase}.", is_passing=status >= 500 or status == 429) from None
    except httpx.TransportError as error:
        raise DeliveryError(f"it does not answer ({type(error).__name__}).", is_passing=True) from None
    except NotificationError as error:
        raise DeliveryError(" ".join(error.log.split()) or "it was refused.", is_passing=True) from None
    except Exception as error:
        raise DeliveryError(f"the block raised {type(error).__name__}. Check its fields.") from None


def _send(block: NotificationBlock | Webhook, subject: str, body: str) -> None:
    if isinstance(block, Webhook):
        asyncio.run(block.call(_payload(subject, body))).raise_for_status()
        return
    if isinstance(block, CustomWebhookNotificationBlock) and not block.json_data and not block.form_data:
        block.form_data, block.json_data = None, _payload("{{subject}}", "{{body}}")  # or it would post nothing
    with block.raise_on_failure():
        if iscoroutine(sending := block.notify(body=body, subject=subject)):  # as with some integrations' blocks
            asyncio.run(sending)


def _payload(subject: str, body: str) -> dict[str, Any]:
    """Chat services read `text`."""
    return {"subject": subject, "body": body, "text": f"{subject}\n{body}"}
