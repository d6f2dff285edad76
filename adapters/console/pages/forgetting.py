"""Forgetting: say what, change the selection in a preview, and confirm."""

from collections import defaultdict
from datetime import time

from aiohttp import web

from adapters import forgetting
from adapters.console.pages.facts import open_fact
from adapters.console.pages.timeline import open_message
from adapters.console.previews import Preview
from adapters.console.rendering import counted
from adapters.console.request import MOST_QUESTION_CHARS, OperatorRequest, redirect
from bot import erasure
from bot.erasure import tracing
from bot.erasure.statements import statements_of
from bot.errors import RefusedError
from storage import browsing, facts
from storage.records import END_OF_TIME, Account, Message, MessageId

_FIELDS = ("scope", "words", "person", "since", "until")


async def show(request: OperatorRequest, problem: str = "") -> web.Response:
    given = {name: request.field(name) for name in _FIELDS}
    given["scope"] = given["scope"] or request.http.query.get("scope", "")
    members = sorted(await _members(request), key=lambda account: account.name.casefold())
    return request.render("forget", problem=problem, given=given, members=members, most_chars=MOST_QUESTION_CHARS)


async def propose(request: OperatorRequest) -> web.Response:
    try:
        return _offer(request, await _from_form(request))
    except RefusedError as error:
        return await show(request, str(error))


async def propose_message(request: OperatorRequest) -> web.Response:
    message = await open_message(request)
    return _offer(request, Preview.of(request.places.session(message.session_id).session.key, [message]))


async def propose_fact(request: OperatorRequest) -> web.Response:
    fact, view, current = await open_fact(request)
    wordings = current.wordings if current else [fact]
    preview = Preview.of(view.session.key, request.places.showable(await statements_of(request.core.db, wordings)))
    preview.fact_ids = [each.id for each in wordings]
    return _offer(request, preview)


async def show_preview(request: OperatorRequest, problem: str = "") -> web.Response:
    db, preview = request.core.db, _pending(request)
    going, choices = await erasure.resolve(db, preview.selection), request.paged(preview.choices)
    listed = request.places.showable(await erasure.resolve(db, erasure.Selection(choices.items)))
    attached: dict[MessageId | None, list[Message]] = defaultdict(list)
    for message in listed:
        attached[None if message.id in choices.items else message.parent_id].append(message)
    derived = {fact.id for fact in await facts.made_from(db, [message.id for message in going])}
    replies = sum(message.account_id is None for message in going)
    summaries = len(await tracing.summaries_over(db, going))
    return request.render(
        "preview",
        problem=problem,
        preview=preview,
        choices=choices,
        attached=attached,
        facts=request.places.showable(await facts.by_ids(db, preview.fact_ids)),
        going=erasure.Receipt(len(going) - replies, replies, len(derived.union(preview.fact_ids)), summaries),
    )


async def decide(request: OperatorRequest) -> web.Response:
    """Each button sends this page's ticks, so that none is lost by turning the page."""
    preview, action = _pending(request), request.field("do")
    for message_id in request.paged(preview.choices).items:
        (preview.ticked.add if f"m{message_id}" in request.form else preview.ticked.discard)(message_id)
    if action == "forget":
        if preview.choices and not (preview.ticked or preview.fact_ids):
            return await show_preview(request, "Nothing is selected. Tick the messages to forget.")
        return await _erase(request)
    if action == "cancel":
        _take(request)
        request.visit.notice = "Nothing was forgotten."
        return redirect("/forget")
    if action in ("all", "none"):
        preview.ticked = set(preview.choices if action == "all" else ())
    turned = {"previous": -1, "next": 1}.get(action, 0)
    return redirect(f"{request.http.path}?page={request.page_number + turned}")


async def _erase(request: OperatorRequest) -> web.Response:
    core, preview = request.core, _take(request)
    receipt = await forgetting.erase(core, selection=preview.selection)
    request.services.visits.drop_typed_words()
    notice = (
        f"Forgotten: {counted(receipt.messages, 'message')}, {counted(receipt.replies, 'reply', 'replies')}, "
        f"{counted(receipt.facts, 'fact')}, {counted(receipt.summaries, 'summary', 'summaries')} and "
        f"{counted(receipt.reminders, 'reminder')}. {forgetting.OUT_OF_REACH}"
    )
    return await request.changed("forget", preview.target, forgetting.counts(receipt), notice=notice, then="/forget")


async def _from_form(request: OperatorRequest) -> Preview:
    scope = request.field("scope")
    since = request.seconds(request.field("since")) if request.field("since") else 0
    until = request.seconds(request.field("until"), time.max) if request.field("until") else END_OF_TIME
    if since > until:
        raise RefusedError("The first day is after the last. Swap them.")
    if not (scope or request.field("words")):
        raise RefusedError("Give some words, or choose a space or a session.")
    person, views = await _person(request), request.places.within(scope)
    if (person or request.field("words")) and any(view.closed for view in views):
        raise RefusedError("A private chat is closed, so it can be forgotten only whole or by days.")
    space = views[0].session.space_key if scope else None
    session = views[0].session.key if scope.startswith("session:") else None
    words = request.text("words") if request.field("words") else None
    criteria = forgetting.Criteria([view.session for view in views], space, session, person, words, since, until)
    selection, found = await forgetting.select(request.core, criteria)
    if not found:
        raise RefusedError("No stored message matches, so there is nothing to forget.")
    target = " ".join(filter(None, (person.key if person else None, session or space))) or "everywhere"
    return Preview.of(target, request.places.showable(found), selection.spans)


async def _members(request: OperatorRequest) -> list[Account]:
    return await browsing.members(request.core.db, {view.space.id for view in request.places.within("")})


async def _person(request: OperatorRequest) -> Account | None:
    if not request.field("person"):
        return None
    chosen = request.number("person")
    if person := next((account for account in await _members(request) if account.id == chosen), None):
        return person
    raise RefusedError("Choose a person from the list.")


def _offer(request: OperatorRequest, preview: Preview) -> web.Response:
    return redirect(f"/previews/{request.visit.previews.put(preview)}")


def _pending(request: OperatorRequest) -> Preview:
    if preview := request.visit.previews.values.get(request.http.match_info["handle"]):
        return preview
    raise web.HTTPGone(text="This preview has been carried out or cancelled, or is from an earlier sign-in.")


def _take(request: OperatorRequest) -> Preview:
    return request.visit.previews.values.pop(request.http.match_info["handle"])
