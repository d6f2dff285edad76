"""How far a shard is known to have dealt with everything. It is stored now and then, not with each message."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from adapters.discord.events import seconds_of
from bot.gateway import Gateway
from storage.errors import StorageError

SAVE_SECONDS = 10


class Gap(NamedTuple):
    """A time in which a channel's messages may have been missed."""

    since: float
    until: float


class Mark(NamedTuple):
    heard_until: float
    unread: dict[str, float]
    """The exceptions: each session with a gap, and where that starts."""


class Progress:
    """Only an event that arrives moves the mark. What the bot sends goes another way, and proves no connection."""

    def __init__(self, gateway: Gateway, bookmark: str) -> None:
        self._gateway = gateway
        self._bookmark = bookmark
        self._under_way: list[int] = []
        self._knows_gaps = False
        self._saved_until = 0.0
        self.gaps: dict[str, Gap] = {}
        """By session."""

    async def interrupt(self) -> Mark | None:
        """For a new connection. The mark stays as it is until `go_on`. None if this shard has never had an event."""
        self._knows_gaps = False
        stored = await self._gateway.bookmark(self._bookmark)
        return Mark(*json.loads(stored)) if stored else None

    def go_on(self, gaps: dict[str, Gap]) -> None:
        self.gaps, self._knows_gaps = gaps, True

    @asynccontextmanager
    async def dealing_with(self, event_id: int) -> AsyncIterator[None]:
        """Keeps the mark from passing an event that waits to be stored. Entering does not wait."""
        self._under_way.append(event_id)
        try:
            yield
        finally:
            self._under_way.remove(event_id)
        heard_until = seconds_of(min([event_id, *self._under_way]))
        if self._knows_gaps and heard_until >= self._saved_until + SAVE_SECONDS:
            self._saved_until = heard_until
            mark = Mark(heard_until, {session: gap.since for session, gap in self.gaps.items()})
            with suppress(StorageError):  # an older mark only means more to read
                await self._gateway.set_bookmark(self._bookmark, json.dumps(mark))
