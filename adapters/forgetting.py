"""What the command line and the console share when the operator forgets something."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, replace

from bot import erasure
from bot.core import Core
from bot.errors import OperatorError
from storage.records import Message
from storage.tombstones import Tombstone

OUT_OF_REACH = (
    "Out of reach: the platform's copies, the model provider's logs, backups, and other people's own messages."
)

log = logging.getLogger(__name__)


def as_previewed(core: Core, span: Tombstone, shown: Iterable[Message]) -> Tombstone:
    """What is said after the preview was never shown, so it stays. A platform's clock may be ahead of ours."""
    latest = max([int(core.clock.now()), *(message.sent_at for message in shown)])
    return replace(span, last_at=min(span.last_at, latest))


async def erase(core: Core, *, selection: erasure.Selection) -> erasure.Receipt:
    """Waits for the embedder first, which finds the replies that repeat a message in other words."""
    try:
        await core.recall.start(wait=True)
    except OperatorError as error:
        log.warning("Replies that repeat the messages are found by their words alone. %s", error)
    return await erasure.erase(core, selection=selection)


def counts(receipt: erasure.Receipt) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in asdict(receipt).items())
