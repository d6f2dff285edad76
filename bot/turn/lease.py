"""Keeps a session's turns in order when several processes share the database."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from bot.core import Core
from storage import sessions
from storage.errors import StorageError
from storage.records import SessionId

LEASE_SECONDS = 15
"""How long a dead process's session stays unanswered."""
_RETRY_SECONDS = 0.2


@asynccontextmanager
async def holding(core: Core, session_id: SessionId) -> AsyncIterator[None]:
    if not core.db.is_shared:
        yield
        return
    while not await _hold(core, session_id):  # noqa: ASYNC110 - the holder is another process
        await asyncio.sleep(_RETRY_SECONDS)
    renewing = asyncio.create_task(_renew(core, session_id))
    try:
        yield
    finally:
        renewing.cancel()
        async with core.db.transaction() as tx:
            await sessions.let_go(tx, session_id, core.process_id)


async def _hold(core: Core, session_id: SessionId) -> bool:
    async with core.db.transaction() as tx:
        now = int(core.clock.now())
        return await sessions.hold(tx, session_id, core.process_id, now, now + LEASE_SECONDS)


async def _renew(core: Core, session_id: SessionId) -> None:
    while True:
        await asyncio.sleep(LEASE_SECONDS / 3)
        with suppress(StorageError):  # the turn's own writes will report it
            await _hold(core, session_id)
