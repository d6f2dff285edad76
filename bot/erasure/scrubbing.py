"""What follows an erasure in the files: the scrub that removes the last copies, and giving the room back."""

from bot import work
from bot.core import Core
from storage import jobs


async def scrub_if_owed(core: Core) -> None:
    """At once, for a process that is about to end. Raises BusyError if a reader elsewhere prevents it."""
    if job := await jobs.find(core.db, work.SCRUB, 0):
        await core.db.scrub()
        async with core.db.transaction() as tx:
            await jobs.finish(tx, job, None)
