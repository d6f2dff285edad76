"""Long polling that acknowledges an update only once it is stored. The library's own poller does so on receipt."""

import asyncio
import logging
import time
from collections import deque
from functools import partial
from typing import Any, NoReturn

from adapters.streaming import FloodError
from adapters.telegram.api import UPDATE_KINDS, Api, ConflictError, TokenError, fatal
from adapters.telegram.intake import Intake
from bot.errors import OperatorError
from bot.platform import PlatformError

log = logging.getLogger(__name__)

POLL_SECONDS = 30
LOOK_AGAIN_SECONDS = 0.55
"""Asked for the same offset within half a second, Telegram gives only one update."""
ALBUM_SECONDS = 0.9
"""Telegram does not say how many messages an album has. It is over when one more look has brought none."""
FIRST_PAUSE_SECONDS = 0.55
MAX_PAUSE_SECONDS = 30
CONFLICTS_A_MINUTE = 3
"""Fewer are no rival: `wellkept doctor` causes one."""

WEBHOOK_FIX = "Set telegram.webhook_url to serve it, or remove it with the Bot API's deleteWebhook."
RIVAL_FIX = "Stop the other one, or give each its own bot from @BotFather."


class Poller:
    def __init__(self, api: Api, intake: Intake) -> None:
        self._api, self._intake = api, intake
        self._conflicts: deque[float] = deque(maxlen=CONFLICTS_A_MINUTE)
        self._started = False

    async def run(self) -> NoReturn:
        taken: dict[int, asyncio.Future[bool]] = {}
        failures = 0
        while True:
            offset = _offset(taken)
            updates = await self._fetch(offset)
            taken = {update_id: outcome for update_id, outcome in taken.items() if update_id >= (offset or 0)}
            if not updates:
                taken.clear()
                continue
            for data in updates:
                if (known := taken.get(data["update_id"])) is None or _failed(known):
                    taken[data["update_id"]] = self._intake.submit(data)
            # Telegram repeats what is not acknowledged, with whatever is new: a slow update holds up no others.
            outcomes = {taken[data["update_id"]] for data in updates}
            _, slow = await asyncio.wait(outcomes, timeout=LOOK_AGAIN_SECONDS)
            if any(map(_failed, outcomes)):
                await asyncio.sleep(_pause_seconds(failures))
                failures += 1
            elif not slow:
                failures = 0

    async def _fetch(self, offset: int | None) -> list[dict[str, Any]]:
        failures = 0
        while True:
            request = partial(
                self._api.bot.get_raw_updates,
                POLL_SECONDS if self._started else 0,
                offset=offset,
                allowed_updates=UPDATE_KINDS,
            )
            try:
                updates = await self._api.once(request)
            except TokenError as error:
                raise fatal(error) from None
            except PlatformError as error:
                if isinstance(error, ConflictError):
                    self._judge(error)
                pause_seconds = error.retry_after_seconds if isinstance(error, FloodError) else _pause_seconds(failures)
                log.warning("No updates: %s. Trying again in %g s", error, pause_seconds)
                await asyncio.sleep(pause_seconds)
                failures += 1
            else:
                self._started = True
                return updates

    def _judge(self, conflict: ConflictError) -> None:
        if conflict.reason == "webhook":
            raise OperatorError(f"Telegram sends this bot's updates to a webhook. {WEBHOOK_FIX}")
        self._conflicts.append(time.monotonic())
        frequent = len(self._conflicts) == CONFLICTS_A_MINUTE and self._conflicts[-1] - self._conflicts[0] < 60
        if frequent or not self._started:
            raise OperatorError(f"Another program is polling Telegram with this bot's token. {RIVAL_FIX}")


def _offset(taken: dict[int, asyncio.Future[bool]]) -> int | None:
    """Acknowledges all before the first update that is not stored.

    With nothing to acknowledge there is no offset, since ids start afresh at random after a quiet week.
    """
    waiting = (update_id for update_id, outcome in taken.items() if not (outcome.done() and outcome.result()))
    return min(waiting, default=max(taken) + 1) if taken else None


def _failed(outcome: asyncio.Future[bool]) -> bool:
    return outcome.done() and not outcome.result()


def _pause_seconds(failures: int) -> float:
    return min(FIRST_PAUSE_SECONDS * 2.0 ** min(failures, 10), MAX_PAUSE_SECONDS)
