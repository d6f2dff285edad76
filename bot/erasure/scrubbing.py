"""Removes erased text from the bytes of the database and its journal. Writes wait meanwhile, so it is paced."""

import time

from bot import work
from bot.core import Core
from storage import jobs, meta

REST_FACTOR = 30
"""A scrub is followed by this many times its length without one."""
_UNNOTICED_SECONDS = 0.25


async def scrub_when_rested(core: Core) -> float | None:
    """The job. Returns when to come back, if the last scrub was too recent."""
    rested_at = float(await meta.get(core.db, "scrub_rested_at") or 0)
    if core.clock.now() < rested_at:
        return rested_at
    started = time.monotonic()
    await core.db.scrub()
    if (seconds := time.monotonic() - started) > _UNNOTICED_SECONDS:
        async with core.db.transaction() as tx:
            await meta.put(tx, "scrub_rested_at", str(core.clock.now() + REST_FACTOR * seconds))
    return None


async def scrub_if_owed(core: Core) -> None:
    """At once, for a process that is about to end. Raises BusyError if a reader elsewhere prevents it."""
    if job := await jobs.find(core.db, work.SCRUB, 0):
        await core.db.scrub()
        async with core.db.transaction() as tx:
            await jobs.finish(tx, job, None)
