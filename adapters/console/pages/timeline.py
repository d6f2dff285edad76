"""A session's messages, and one message with all that it came from and went into."""

from aiohttp import web

from adapters.console.page import PAGE_SIZE, Page
from adapters.console.pages.spaces import counts_of
from adapters.console.places import SessionView
from storage import browsing, facts, messages, replies, summaries
from storage.browsing import Cursor
from storage.records import END_OF_TIME, POSITIONS_PER_SECOND, Message, MessageId

_LEAD_IN = 3


async def show(page: Page) -> web.Response:
    view, db = page.places.session(page.id), page.core.db
    if view.closed:
        return page.render("closed", view=view, counts=await counts_of(page, view))
    shown = await _stretch(page, view)
    older = newer = None
    if shown:
        first, following = Cursor(shown[0].position, shown[0].id), Cursor(shown[-1].position, shown[-1].id + 1)
        older = first if await browsing.before(db, view.id, first, 1) else None
        newer = following if await browsing.starting(db, view.id, following, 1) else None
    marked_from, marked_to = page.number("first", END_OF_TIME), page.number("last", 0)
    return page.render(
        "timeline",
        view=view,
        counts=await counts_of(page, view),
        messages=shown,
        marked=[message.id for message in shown if marked_from <= message.position <= marked_to],
        older=older,
        newer=newer,
    )


async def one_message(page: Page) -> web.Response:
    db, message = page.core.db, await open_message(page)
    return page.render(
        "message",
        view=page.places.session(message.session_id),
        message=message,
        sources=await replies.sources(db, message.id),
        facts=page.places.showable(await facts.made_from(db, [message.id])),
        summaries=await summaries.overlapping(db, message.session_id, message.position, message.position),
    )


async def open_message(page: Page) -> Message:
    found = await messages.by_ids(page.core.db, [MessageId(page.id)])
    if not found:
        raise web.HTTPNotFound(text="There is no such message. It may have been forgotten.")
    page.places.open_session(found[0].session_id)
    return found[0]


async def _stretch(page: Page, view: SessionView) -> list[Message]:
    """Each page is found by its place in the index, so the last of thousands is as quick as the first."""
    db, query = page.core.db, page.request.query
    shown: list[Message] = []
    if "before" in query:
        shown = await browsing.before(db, view.id, Cursor(page.number("before"), page.number("id", 0)), PAGE_SIZE)
    elif "from" in query:
        shown = await browsing.starting(db, view.id, Cursor(page.number("from"), page.number("id", 0)), PAGE_SIZE)
    elif "first" in query:
        cursor = Cursor(page.number("first"))
        shown = await browsing.before(db, view.id, cursor, _LEAD_IN)
        shown += await browsing.starting(db, view.id, cursor, PAGE_SIZE - _LEAD_IN)
    elif day := query.get("day"):
        shown = await browsing.starting(db, view.id, Cursor(page.seconds(day) * POSITIONS_PER_SECOND), PAGE_SIZE)
    return shown or await browsing.before(db, view.id, Cursor(END_OF_TIME), PAGE_SIZE)
