"""A session's summaries: reading, correcting and rebuilding them."""

from aiohttp import web

from adapters.console.page import PAGE_SIZE, Page
from adapters.console.pages.spaces import counts_of
from adapters.console.places import SessionView
from adapters.console.rendering import counted
from bot import curation, work
from bot.chat import Chat
from bot.errors import RefusedError
from storage import browsing, jobs, messages, people, summaries
from storage.records import Kind, Summary, SummaryId


async def of_session(page: Page) -> web.Response:
    db, view = page.core.db, page.places.open_session(page.id)
    return page.render(
        "summaries",
        view=view,
        counts=await counts_of(page, view),
        rolled_up=[summary for summary in await summaries.frontier(db, view.id) if summary.tier],
        episodes=page.paged_from_offset(await summaries.episodes(db, view.id, limit=PAGE_SIZE + 1, offset=page.offset)),
        job=await jobs.find(db, work.SUMMARISE, view.id),
    )


async def show(page: Page, problem: str = "") -> web.Response:
    db, (summary, view) = page.core.db, await _open_summary(page)
    span = (view.id, summary.first_position, summary.last_position)
    episode = [] if summary.tier else await messages.between(db, *span)
    return page.render(
        "summary",
        problem=problem,
        view=view,
        summary=summary,
        children=await summaries.children(db, summary.id),
        sources=page.paged([message for message in episode if message.kind is not Kind.CORRECTION]),
        corrections=[message for message in episode if message.kind is Kind.CORRECTION],
        job=await jobs.find(db, work.SUMMARISE, view.id),
        draft=page.field("text"),
        most_chars=curation.MOST_CORRECTION_CHARS,
    )


async def correct(page: Page) -> web.Response:
    core, (summary, view) = page.core, await _open_summary(page)
    try:
        text = page.text("text", curation.MOST_CORRECTION_CHARS)
        if summary.tier:
            raise RefusedError("This summary is made from others. Correct the episode that is wrong.")
        if not Chat(core, view.session).records:
            raise RefusedError("This chat is set to store nothing, so it cannot keep a correction.")
        curation.ensure_model(core)  # before the author is stored
    except RefusedError as error:
        return await show(page, str(error))
    async with core.db.transaction() as tx:
        author = await people.ensure(tx, browsing.CONSOLE_ACCOUNT, "Operator")
    await curation.correct_summary(core, author, summary, text)
    notice = "Your correction is saved. The summary is being written again with it."
    return await page.changed(
        "correct summary", view.session.key, f"episode {summary.id}", notice=notice, then=f"/summaries/{summary.id}"
    )


async def rebuild(page: Page) -> web.Response:
    view = page.places.open_session(page.id)
    count = await curation.rebuild_summaries(page.core, view.id)
    notice = f"Writing {counted(count, 'summary', 'summaries')} again."
    return await page.changed(
        "rebuild summaries", view.session.key, f"{count} summaries", notice=notice, then=f"{view.url}/summaries"
    )


async def _open_summary(page: Page) -> tuple[Summary, SessionView]:
    found = await summaries.by_ids(page.core.db, [SummaryId(page.id)])
    if not found:
        raise web.HTTPNotFound(text="There is no such summary. Its messages may have been forgotten.")
    return found[0], page.places.open_session(found[0].session_id)
