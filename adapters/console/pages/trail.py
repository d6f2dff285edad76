"""The audit trail."""

from dataclasses import replace

from aiohttp import web

from adapters.console.page import PAGE_SIZE, Page
from storage import audit

_NAMED_BY_PEOPLE = ("import:", "terminal:")
"""The other session keys are a platform's ids."""


async def show(page: Page) -> web.Response:
    entries = await audit.latest(page.core.db, PAGE_SIZE + 1, page.offset)
    named = [r for r in page.places.rooms.values() if r.closed and r.session.key.startswith(_NAMED_BY_PEOPLE)]
    for room in sorted(named, key=lambda room: -len(room.session.key)):
        entries = [replace(entry, target=entry.target.replace(room.session.key, room.name)) for entry in entries]
    rooms = {room.session.key: room for room in page.places.within("") if not room.space.private}
    return page.render("audit", entries=page.paged_from_offset(entries), rooms=rooms)
