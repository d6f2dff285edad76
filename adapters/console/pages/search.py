"""Searches messages as the bot's own recall does, and facts by their words."""

from aiohttp import web

from adapters.console.page import MOST_QUESTION_CHARS, Page, redirect
from adapters.console.visits import Asked
from bot.erasure import Words
from bot.recall import terms
from bot.recall.engine import Query
from storage import browsing
from storage.records import Audience

MOST_HITS = 200
_MOST_FACTS = 20


async def ask(page: Page) -> web.Response:
    asked = Asked(page.text("words"), page.field("scope"))
    return redirect(f"/search?asked={page.visit.asked.put(asked)}")


async def show(page: Page) -> web.Response:
    core, asked = page.core, page.asked or Asked(scope=page.request.query.get("scope", ""))
    views = page.places.open_within(asked.scope)
    hits, stated = [], []
    if asked.text:
        audience = Audience(tuple({view.space.id for view in views}), frozenset(view.id for view in views))
        query = Query(asked.text, core.clock.now(), page.zone, around=False)
        hits = await core.recall.search(query, audience, MOST_HITS)
        matches = Words(asked.text).are_in
        stated = [fact for fact in await browsing.facts_in(core.db, audience.session_ids) if matches(fact.claim.text)]
    return page.render(
        "search",
        asked=asked,
        handle=page.request.query.get("asked", ""),
        hits=page.paged(hits),
        found=len(hits),
        facts=stated[::-1][:_MOST_FACTS],
        wanted=set(terms.words(asked.text)),
        by_meaning=core.recall.model_name is not None,
        most_hits=MOST_HITS,
        most_chars=MOST_QUESTION_CHARS,
    )
