"""The audit trail."""

from dataclasses import replace

from aiohttp import web

from adapters.console.page import PAGE_SIZE, Page
from storage import audit

_NAMED_BY_PEOPLE = ("import:", "terminal:")
"""The other session keys are a platform's ids."""


async def show(page: Page) -> web.Response:
    entries = await audit.latest(page.core.db, PAGE_SIZE + 1, page.offset)
    named = [v for v in page.places.sessions.values() if v.closed and v.session.key.startswith(_NAMED_BY_PEOPLE)]
    for view in sorted(named, key=lambda view: -len(view.session.key)):
        entries = [replace(entry, target=entry.target.replace(view.session.key, view.name)) for entry in entries]
    views = {view.session.key: view for view in page.places.within("") if not view.space.private}
    return page.render("audit", entries=page.paged_from_offset(entries), views=views)
