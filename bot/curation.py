"""Pinning and correcting what the bot remembers, for chat commands and the console. The caller checks the rights.

Each is stored as a message, so that a rebuild keeps it and an erasure reaches it.
"""

import secrets
from dataclasses import replace

from bot import work
from bot.chat import Chat
from bot.core import Core
from bot.erasure import Selection, erase
from bot.errors import RefusedError, check_length
from bot.language import _
from bot.memory.facts import Standing
from bot.recall import terms
from bot.recording import ensure_recording, record
from storage import facts, jobs, messages, replies, sessions, summaries
from storage.messages import Draft
from storage.records import END_OF_TIME, Account, Claim, FactId, Kind, Layer, SessionId, Source, Summary

MOST_FACT_CHARS = 400
MOST_CORRECTION_CHARS = 1000
PINNED_IMPORTANCE = 5


async def pin_fact(
    chat: Chat, author: Account, text: str, platform_id: str | None = None, *, like: Claim | None = None
) -> FactId:
    """`like` passes on the date, the topic and the sharing of a fact that this one corrects."""
    check_length(text, MOST_FACT_CHARS)
    ensure_recording(chat)
    now = int(chat.core.clock.now())
    claim = replace(like or Claim("", now), text=text, importance=PINNED_IMPORTANCE, pinned=True)
    async with chat.core.db.transaction() as tx:
        note_id = await record(tx, chat, author, Kind.NOTE, text, now, [platform_id or _own_id()])
        return await facts.add(tx, author.id, chat.session.id, claim, [note_id])


async def correct_fact(
    chat: Chat, author: Account, wrong: Standing, text: str, platform_id: str | None = None
) -> FactId:
    """The correction is said in `chat`, and has that audience. What the person first said stays as their message."""
    fact_id = await pin_fact(chat, author, text, platform_id, like=replace(wrong.fact.claim, expires_at=None))
    await erase(chat.core, selection=Selection(fact_ids=[fact.id for fact in wrong.wordings]))
    return fact_id


async def correct_summary(core: Core, author: Account, episode: Summary, text: str) -> None:
    """The episode is written again with the correction in view, and so are the summaries above it."""
    check_length(text, MOST_CORRECTION_CHARS)
    ensure_model(core)
    draft = Draft(author.id, Kind.CORRECTION, text, terms.encode(text), int(core.clock.now()), [_own_id()])
    async with core.db.transaction() as tx:
        session = await sessions.get(tx, episode.session_id)
        correction_id = await messages.insert(tx, session, draft, episode.last_position)
        source = Source(Layer.SUMMARY, session.id, episode.first_position, episode.last_position)
        await replies.record(tx, correction_id, [source])
        await jobs.request(tx, work.EMBED, 0, core.clock.now())
    await rebuild_summaries(core, episode.session_id, episode.last_position, episode.last_position)


async def rebuild_summaries(
    core: Core, session_id: SessionId, first_position: int = 0, last_position: int = END_OF_TIME
) -> int:
    """Writes them again from the messages, in the background. Returns how many."""
    ensure_model(core)
    async with core.db.transaction() as tx:
        summary_ids = [s.id for s in await summaries.overlapping(tx, session_id, first_position, last_position)]
        await summaries.unwrite(tx, summary_ids)
        await jobs.request(tx, work.SUMMARISE, session_id, core.clock.now())
    core.work_due.set()
    return len(summary_ids)


def ensure_model(core: Core) -> None:
    if not core.models.configured:
        raise RefusedError(_("No model is connected, so I cannot write summaries."))


def _own_id() -> str:
    """A tombstone needs an id to tell this message from others of the same second."""
    return f"note-{secrets.token_hex(6)}"
