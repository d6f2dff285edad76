"""The one operation that forgets: a single transaction in storage, and then this process's RAM."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from bot import spending, work
from bot.core import Core
from bot.erasure import tracing
from bot.erasure.echoes import Echoes
from bot.inflight import Holdings
from bot.recall import terms
from storage import erasure, facts, jobs, messages, mirror, reminders, replies, sessions, summaries, tombstones, usage
from storage.connection import Reader, Transaction
from storage.errors import StorageError
from storage.records import (
    END_OF_TIME,
    AccountId,
    FactId,
    Kind,
    Layer,
    Message,
    MessageId,
    Mining,
    SessionId,
    SummaryId,
)
from storage.tombstones import Tombstone

REPLAYABLE = 1000
"""A wipe's newest messages get tombstones of their own, since a platform may deliver those again."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Selection:
    message_ids: Collection[MessageId] = ()
    spans: Sequence[Tombstone] = ()
    fact_ids: Collection[FactId] = ()
    """Facts to delete, and not to learn again from the messages that stay."""
    account_ids: Collection[AccountId] = ()
    """Accounts whose name, choices and traces go too."""
    expired: bool = False
    """Past their retention. That keeps them out of a restore or an import too, so they need no tombstones."""


@dataclass(frozen=True, slots=True)
class Receipt:
    messages: int = 0
    replies: int = 0
    facts: int = 0
    summaries: int = 0
    reminders: int = 0


@dataclass(slots=True)
class _Removal:
    """What one transaction took away."""

    erased: dict[MessageId, Message] = field(default_factory=dict)
    changed: list[Message] = field(default_factory=list)
    """Messages that stay, but whose old text or whose part in recall and summaries is gone."""
    fact_ids: set[FactId] = field(default_factory=set)
    summaries: dict[SummaryId, SessionId] = field(default_factory=dict)
    reminders: int = 0

    @property
    def touched(self) -> list[Message]:
        return [*self.erased.values(), *self.changed]


def wipe(
    *,
    space: str | None = None,
    session: str | None = None,
    account: str | None = None,
    since: int = 0,
    until: int | None = None,
) -> Tombstone:
    """A span for a Selection, by keys. Its end is left open, since a platform's clock may be ahead of ours."""
    return Tombstone(space, session, account, None, since, END_OF_TIME if until is None else until)


async def resolve(db: Reader, selection: Selection) -> list[Message]:
    """The selected messages with their files and replies, but without echoes."""
    found = {message.id: message for message in await messages.by_ids(db, selection.message_ids)}
    for span in selection.spans:
        found |= {message.id: message for message in await erasure.matching(db, span)}
    return list((found | {message.id: message for message in await erasure.attached_to(db, found)}).values())


async def erase(core: Core, *, selection: Selection) -> Receipt:
    """The caller has checked the asker's rights. The files are scrubbed shortly after, by a job."""
    first_look = await resolve(core.db, selection)
    chosen = [m for m in first_look if m.kind is not Kind.REPLY or m.id in selection.message_ids]
    echoes = await Echoes.of(core, chosen, by_meaning=not selection.expired)
    async with core.db.transaction() as tx:
        removal = _Removal({message.id: message for message in await resolve(tx, selection)})
        selected = list(removal.erased.values())
        answers = [r for r, layers in (await tracing.readers(tx, selected)).items() if Layer.QUESTION in layers]
        repeating = await (echoes.with_a_trail if selection.expired else echoes.among_all)(tx, selected)
        removal.erased |= {m.id: m for m in await messages.by_ids(tx, {*answers, *repeating})}
        await _delete_facts(tx, removal, selection.fact_ids)
        if not selection.expired:
            await _bury(tx, selection, selected, removal, int(core.clock.now()))
        await _remove(tx, core, removal, hinted_at=() if selection.expired else selected)
        if selection.spans:
            await erasure.clear_empty_titles(tx, {message.session_id for message in selected})
        if selection.account_ids:
            await erasure.clear_profiles(tx, selection.account_ids)
            await usage.detach(tx, selection.account_ids, spending.month_start(core).isoformat())
        if removal.erased or removal.fact_ids or selection.account_ids:
            await jobs.request(tx, work.SCRUB, 0, core.clock.now())
        _clear_ram(core, removal)
    for account_id in selection.account_ids:
        core.unrecorded.end(account_id)
    return await _finish(core, removal)


async def reapply(core: Core, buried: Sequence[Tombstone]) -> Receipt:
    """Erases again, in a restored database, what was erased since its backup."""
    return await erase(core, selection=Selection(spans=buried))


async def revise(core: Core, message: Message, text: str) -> None:
    """An edit forgets the old text and all that was made from it. A reply stays unless it repeats what was removed."""
    echoes = await Echoes.of(core, [message], kept=text, by_meaning=False)
    async with core.db.transaction() as tx:
        if not await messages.by_ids(tx, [message.id]):
            return
        repeating = await messages.by_ids(tx, await echoes.among_all(tx, [message]))
        removal = _Removal({reply.id: reply for reply in repeating}, [message])
        await tombstones.add(tx, await erasure.tombstones_for(tx, removal.erased.values()))
        await messages.rewrite(tx, message, text, terms.encode(text))
        await jobs.request(tx, work.EMBED, 0, core.clock.now())
        await _remove(tx, core, removal, hinted_at=[message] if repeating else ())  # else it was likely a typo
        if message.text not in text:
            await jobs.request(tx, work.SCRUB, 0, core.clock.now())
        _clear_ram(core, removal)
    await _finish(core, removal)


async def discard(core: Core, reply: Message) -> None:
    """Removes a reply that another has replaced. It was no secret, so other replies may go on repeating it."""
    removal = _Removal({reply.id: reply})
    async with core.db.transaction() as tx:
        await tombstones.add(tx, await erasure.tombstones_for(tx, [reply]))
        await _remove(tx, core, removal, hinted_at=())
    await _finish(core, removal)


async def _delete_facts(tx: Transaction, removal: _Removal, fact_ids: Collection[FactId]) -> None:
    for fact in await facts.by_ids(tx, fact_ids):
        removal.fact_ids.add(fact.id)
        sources = await messages.by_ids(tx, fact.message_ids)
        await messages.set_mining(tx, [m.id for m in sources if m.account_id == fact.account_id], Mining.VETOED)


async def _bury(
    tx: Transaction, selection: Selection, selected: Sequence[Message], removal: _Removal, now: int
) -> None:
    """A span stands for the people's messages in it. The bot's can lie outside it, so each gets its own tombstone."""
    by_age = sorted(selected, key=lambda message: message.sent_at)
    spanned = {
        m.id for m in by_age[:-REPLAYABLE] if selection.spans and m.account_id and m.id not in selection.message_ids
    }
    singles = await erasure.tombstones_for(tx, [m for m in removal.erased.values() if m.id not in spanned])
    spans = [replace(span, last_at=min(span.last_at, now)) for span in selection.spans]
    await tombstones.add(tx, dict.fromkeys([*spans, *singles]))


async def _remove(tx: Transaction, core: Core, removal: _Removal, *, hinted_at: Collection[Message]) -> None:
    """Removes the messages and what was derived from them, and asks for it to be made again from what remains."""
    gone = removal.touched
    if not (gone or removal.fact_ids):
        return
    derived = await facts.made_from(tx, [message.id for message in gone])
    removal.fact_ids.update(fact.id for fact in derived)
    await facts.remove(tx, removal.fact_ids)
    await messages.set_mining(tx, {source for fact in derived for source in fact.message_ids}, Mining.DUE)
    removal.reminders = await reminders.remove_made_by(tx, list(removal.erased))

    readers = await tracing.readers(tx, hinted_at)
    hinting = [
        reply for reply in await messages.by_ids(tx, readers.keys() - removal.erased.keys()) if not reply.tainted
    ]
    await replies.taint(tx, [reply.id for reply in hinting])
    removal.changed += hinting
    # A fact may have been in every prompt for years. Only the talk right after a message is summarised again.
    nearby = [reply for reply in hinting if Layer.WINDOW in readers[reply.id]]
    removal.summaries = await tracing.summaries_over(tx, [*gone, *nearby])
    await erasure.delete(tx, removal.erased.values())
    await summaries.unwrite(tx, removal.summaries)
    await erasure.outdate_indexes(tx, {message.space_id for message in removal.touched})

    now = core.clock.now()
    for session_id in set(removal.summaries.values()):
        await jobs.request(tx, work.SUMMARISE, session_id, now)


def _clear_ram(core: Core, removal: _Removal) -> None:
    space_ids = {message.space_id for message in removal.touched}
    core.in_flight.spoil(Holdings({m.id for m in removal.touched}, removal.summaries.keys(), removal.fact_ids))
    core.recall.drop(space_ids)
    core.unrecorded.spoil(space_ids)


async def _finish(core: Core, removal: _Removal) -> Receipt:
    _clear_ram(core, removal)  # again, for whatever started and read just before the commit
    core.work_due.set()
    try:
        await mirror.sync(core.db, core.settings.database_url)
    except StorageError as error:
        log.error("The tombstones are stored, but not yet mirrored: %s", error)
    places = await sessions.by_ids(core.db, {message.session_id for message in removal.touched})
    await asyncio.gather(*(p.erased(s.key) for s in places if (p := core.platforms.get(s.key.partition(":")[0]))))
    bots = sum(message.account_id is None for message in removal.erased.values())
    return Receipt(len(removal.erased) - bots, bots, len(removal.fact_ids), len(removal.summaries), removal.reminders)
