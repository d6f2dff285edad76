"""Keeps memory in step with the platform: edits, deletions, the bot's removal, and a group's change of id."""

from collections.abc import Collection

from bot import work
from bot.chat import Chat
from bot.core import Core
from bot.erasure import Selection, erase, revise, wipe
from bot.intake import account_key
from bot.platform import Incoming
from storage import access, jobs, messages, people, sessions, spaces
from storage.records import Kind


async def edited(core: Core, incoming: Incoming) -> None:
    session = await sessions.find(core.db, incoming.place.session)
    found = await messages.by_platform_ids(core.db, session.id, [incoming.message_id]) if session else []
    if not (session and found) or found[0].kind not in (Kind.SAID, Kind.OVERHEARD):
        return
    message = found[0]
    if message.text == incoming.text or message.platform_id != incoming.message_id:
        return  # a link's preview, or a later picture of an album
    chat = Chat(core, session, await people.find(core.db, account_key(incoming)))
    is_command = incoming.text.startswith("/") and not message.text.startswith("/")
    if chat.records and not is_command and len(incoming.text) <= core.settings.limits.message_chars:
        await revise(core, message, incoming.text)
    else:  # the new text may not be stored, and the old is no longer what they say
        await erase(core, selection=Selection([message.id]))


async def deleted(core: Core, session_key: str, platform_ids: Collection[str]) -> None:
    session = await sessions.find(core.db, session_key)
    if session and (found := await messages.by_platform_ids(core.db, session.id, platform_ids)):
        await erase(core, selection=Selection([message.id for message in found]))


async def session_deleted(core: Core, session_key: str) -> None:
    if gone := await sessions.with_threads(core.db, session_key):
        await erase(core, selection=Selection(spans=[wipe(space=s.space_key, session=s.key) for s in gone]))


async def removed_from(core: Core, space_key: str) -> None:
    async with core.db.transaction() as tx:
        if space_id := await spaces.mark_removed(tx, space_key, int(core.clock.now())):
            await jobs.request(tx, work.ERASE_SPACE, space_id, core.clock.now())


async def added_to(core: Core, space_key: str) -> None:
    async with core.db.transaction() as tx:
        await spaces.mark_present(tx, space_key)


async def moved(core: Core, old_key: str, new_key: str) -> None:
    """Telegram announces it in both chats, so the second notice finds it done."""
    async with core.db.transaction() as tx:
        rule = (await access.rules(tx, [new_key])).get(new_key)
        if rule is None:
            await access.set_rule(tx, new_key, access.FORMERLY + old_key)
        if rule is None or await sessions.find(tx, old_key):
            await spaces.move(tx, old_key, new_key)
