"""Forgetting: say what, change the selection in a preview, and confirm."""

from collections import defaultdict
from datetime import time

from aiohttp import web

from adapters import forgetting
from adapters.console.page import MOST_QUESTION_CHARS, Page, redirect
from adapters.console.pages.facts import open_fact
from adapters.console.pages.timeline import open_message
from adapters.console.previews import Preview
from adapters.console.rendering import counted
from bot import erasure
from bot.erasure import tracing
from bot.erasure.statements import statements_of
from bot.errors import RefusedError
from storage import browsing, facts
from storage.records import END_OF_TIME, Account, Message, MessageId

_FIELDS = ("scope", "words", "person", "since", "until")


async def show(page: Page, problem: str = "") -> web.Response:
    given = {name: page.field(name) for name in _FIELDS}
    given["scope"] = given["scope"] or page.request.query.get("scope", "")
    members = sorted(await _members(page), key=lambda account: account.name.casefold())
    return page.render("forget", problem=problem, given=given, members=members, most_chars=MOST_QUESTION_CHARS)


async def propose(page: Page) -> web.Response:
    try:
        return _offer(page, await _from_form(page))
    except RefusedError as error:
        return await show(page, str(error))


async def propose_message(page: Page) -> web.Response:
    message = await open_message(page)
    return _offer(page, Preview.of(page.places.session(message.session_id).session.key, [message]))


async def propose_fact(page: Page) -> web.Response:
    fact, view, current = await open_fact(page)
    wordings = current.wordings if current else [fact]
    preview = Preview.of(view.session.key, page.places.showable(await statements_of(page.core.db, wordings)))
    preview.fact_ids = [each.id for each in wordings]
    return _offer(page, preview)


async def show_preview(page: Page, problem: str = "") -> web.Response:
    db, preview = page.core.db, _pending(page)
    going, choices = await erasure.resolve(db, preview.selection), page.paged(preview.choices)
    listed = page.places.showable(await erasure.resolve(db, erasure.Selection(choices.items)))
    attached: dict[MessageId | None, list[Message]] = defaultdict(list)
    for message in listed:
        attached[None if message.id in choices.items else message.parent_id].append(message)
    derived = {fact.id for fact in await facts.made_from(db, [message.id for message in going])}
    replies = sum(message.account_id is None for message in going)
    summaries = len(await tracing.summaries_over(db, going))
    return page.render(
        "preview",
        problem=problem,
        preview=preview,
        choices=choices,
        attached=attached,
        facts=page.places.showable(await facts.by_ids(db, preview.fact_ids)),
        going=erasure.Receipt(len(going) - replies, replies, len(derived.union(preview.fact_ids)), summaries),
    )


async def decide(page: Page) -> web.Response:
    """Each button sends this page's ticks, so that none is lost by turning the page."""
    preview, action = _pending(page), page.field("do")
    for message_id in page.paged(preview.choices).items:
        (preview.ticked.add if f"m{message_id}" in page.form else preview.ticked.discard)(message_id)
    if action == "forget":
        if preview.choices and not (preview.ticked or preview.fact_ids):
            return await show_preview(page, "Nothing is selected. Tick the messages to forget.")
        return await _erase(page)
    if action == "cancel":
        _take(page)
        page.visit.notice = "Nothing was forgotten."
        return redirect("/forget")
    if action in ("all", "none"):
        preview.ticked = set(preview.choices if action == "all" else ())
    turned = {"previous": -1, "next": 1}.get(action, 0)
    return redirect(f"{page.request.path}?page={page.page_number + turned}")


async def _erase(page: Page) -> web.Response:
    core, preview = page.core, _take(page)
    receipt = await forgetting.erase(core, selection=preview.selection)
    page.console.visits.drop_typed_words()
    notice = (
        f"Forgotten: {counted(receipt.messages, 'message')}, {counted(receipt.replies, 'reply', 'replies')}, "
        f"{counted(receipt.facts, 'fact')}, {counted(receipt.summaries, 'summary', 'summaries')} and "
        f"{counted(receipt.reminders, 'reminder')}. {forgetting.OUT_OF_REACH}"
    )
    return await page.changed("forget", preview.target, forgetting.counts(receipt), notice=notice, then="/forget")


async def _from_form(page: Page) -> Preview:
    scope = page.field("scope")
    since = page.seconds(page.field("since")) if page.field("since") else 0
    until = page.seconds(page.field("until"), time.max) if page.field("until") else END_OF_TIME
    if since > until:
        raise RefusedError("The first day is after the last. Swap them.")
    if not (scope or page.field("words")):
        raise RefusedError("Give some words, or choose a space or a session.")
    person, views = await _person(page), page.places.within(scope)
    if (person or page.field("words")) and any(view.closed for view in views):
        raise RefusedError("A private chat is closed, so it can be forgotten only whole or by days.")
    space = views[0].session.space_key if scope else None
    session = views[0].session.key if scope.startswith("session:") else None
    words = page.text("words") if page.field("words") else None
    criteria = forgetting.Criteria([view.session for view in views], space, session, person, words, since, until)
    selection, found = await forgetting.select(page.core, criteria)
    if not found:
        raise RefusedError("No stored message matches, so there is nothing to forget.")
    target = " ".join(filter(None, (person.key if person else None, session or space))) or "everywhere"
    return Preview.of(target, page.places.showable(found), selection.spans)


async def _members(page: Page) -> list[Account]:
    return await browsing.members(page.core.db, {view.space.id for view in page.places.within("")})


async def _person(page: Page) -> Account | None:
    if not page.field("person"):
        return None
    chosen = page.number("person")
    if person := next((account for account in await _members(page) if account.id == chosen), None):
        return person
    raise RefusedError("Choose a person from the list.")


def _offer(page: Page, preview: Preview) -> web.Response:
    return redirect(f"/previews/{page.visit.previews.put(preview)}")


def _pending(page: Page) -> Preview:
    if preview := page.visit.previews.values.get(page.request.match_info["handle"]):
        return preview
    raise web.HTTPGone(text="This preview has been carried out or cancelled, or is from an earlier sign-in.")


def _take(page: Page) -> Preview:
    return page.visit.previews.values.pop(page.request.match_info["handle"])
