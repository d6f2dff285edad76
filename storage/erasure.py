"""The SQL of forgetting, and the rule that each table follows."""

from collections import defaultdict
from collections.abc import Collection

from storage import messages, private, sessions
from storage.connection import Reader, Transaction
from storage.records import AccountId, Message, MessageId, SessionId, SpaceId
from storage.tombstones import BOT_KEY, Tombstone

RULES = {
    "messages": "deleted, with the replies to them, their files and their echoes",
    "private_values": "overwritten with zeros when the row that points to one goes or changes",
    "trails": "hold positions, not text, and go once they lead to no message",
    "message_parts": "deleted with their message",
    "reply_sources": "deleted with their reply; they hold positions, not text",
    "reminders": "deleted with the message that made them",
    "facts": "deleted with any of their sources",
    "fact_sources": "deleted with their fact",
    "summaries": "unwritten when a source goes, then written again from what remains",
    "accounts": "the name goes with /forget me",
    "people": "time zone and language go with /forget me; the opt-out and retention stay, as they protect the person",
    "appearances": "deleted with /forget me",
    "sessions": "the title goes when a wipe leaves the session empty",
    "spaces": "the title goes when a wipe leaves the space empty",
    "listings": "hold ids only, expire, and are deleted with /forget me",
    "codes": "hold digests only, expire, and are deleted with /forget me",
    "usage": "holds counts only; /forget me detaches all but this month's, which the caps need",
    "jobs": "hold ids only; a running job is stopped, and a late result is refused",
    "handled": "holds ids only, and expires",
    "tombstones": "kept: ids and times only",
    "access_rules": "kept: the operator's list of ids",
    "audit": "kept: ids and counts only",
    "meta": "kept: nothing about a person",
}


async def matching(db: Reader, tombstone: Tombstone) -> list[Message]:
    conditions = ["m.sent_at BETWEEN ? AND ?"]
    arguments: list[object] = [tombstone.first_at, tombstone.last_at]
    if tombstone.account_key == BOT_KEY:
        conditions.append("m.account_id IS NULL")
    for condition, key in (
        ("m.space_id = (SELECT id FROM spaces WHERE key = ?)", tombstone.space_key),
        ("m.session_id = (SELECT id FROM sessions WHERE key = ?)", tombstone.session_key),
        ("m.account_id = (SELECT id FROM accounts WHERE key = ?)", tombstone.account_key),
        ("m.platform_id = ?", tombstone.platform_id),
    ):
        if key not in (None, BOT_KEY):
            conditions.append(condition)
            arguments.append(key)
    return await messages.select(db, " AND ".join(conditions), *arguments)


async def expired(db: Reader, before: int, *, session_id: SessionId) -> list[MessageId]:
    return await db.column("SELECT id FROM messages WHERE session_id = ? AND sent_at < ?", session_id, before)


async def expired_by(db: Reader, before: int, *, account_id: AccountId) -> list[MessageId]:
    return await db.column("SELECT id FROM messages WHERE account_id = ? AND sent_at < ?", account_id, before)


async def ids_within(
    db: Reader, account_ids: Collection[AccountId] | None, session_ids: Collection[SessionId] | None
) -> list[MessageId]:
    """The messages by these accounts, or in reply to them, in these sessions. None means any."""
    conditions, arguments = "1 = 1", list[object]()
    if account_ids is not None:
        own = "SELECT id FROM messages WHERE account_id IN ?"
        conditions += f" AND id IN ({own} UNION SELECT id FROM messages WHERE parent_id IN ({own}))"
        arguments += [list(account_ids)] * 2
    if session_ids is not None:
        conditions += " AND session_id IN ?"
        arguments.append(list(session_ids))
    return await db.column(f"SELECT id FROM messages WHERE {conditions}", *arguments)


async def texts_and_terms(db: Reader, message_ids: Collection[MessageId]) -> list[tuple[MessageId, str, bytes]]:
    sql = f"SELECT id, {private.value('text_id')}, {private.value('terms_id')} FROM messages WHERE id IN ?"
    rows = await db.fetch(sql, list(message_ids))
    return [(row[0], db.unseal(row[1]), db.cipher.unseal(row[2])) for row in rows]


async def attached_to(db: Reader, message_ids: Collection[MessageId]) -> list[Message]:
    """The replies to these messages, and the files and transcripts that came with them."""
    return await messages.select(db, "m.parent_id IN ?", list(message_ids))


async def tombstones_for(db: Reader, erased: Collection[Message]) -> list[Tombstone]:
    places = {s.id: s for s in await sessions.by_ids(db, {message.session_id for message in erased})}
    account_ids = {message.account_id for message in erased if message.account_id}
    keys = {row[0]: row[1] for row in await db.fetch("SELECT id, key FROM accounts WHERE id IN ?", account_ids)}
    parts = defaultdict(list)
    for message_id, part in await db.fetch(
        "SELECT message_id, platform_id FROM message_parts WHERE message_id IN ?", [message.id for message in erased]
    ):
        parts[message_id].append(part)
    tombstones = []
    for message in erased:
        session, sender, at = places[message.session_id], keys.get(message.account_id, BOT_KEY), message.sent_at
        ids = (message.platform_id, *parts[message.id])
        tombstones += [Tombstone(session.space_key, session.key, sender, each, at, at) for each in ids]
        former_space, *former = (message.platform_id or "").split(sessions.MOVED_MARK)
        if former:  # an older backup or export still has it under its former id
            tombstones.append(Tombstone(former_space, None, sender, former[0], at, at))
    return tombstones


async def delete(tx: Transaction, erased: Collection[Message]) -> None:
    await tx.execute("DELETE FROM messages WHERE id IN ?", [message.id for message in erased])


async def outdate_indexes(tx: Transaction, space_ids: Collection[SpaceId]) -> None:
    await tx.execute("UPDATE spaces SET erasures = erasures + 1 WHERE id IN ?", list(space_ids))


async def counts(db: Reader, space_ids: Collection[SpaceId]) -> dict[SpaceId, int]:
    """A space's count rises with each erasure in it, by whichever process."""
    return {row[0]: row[1] for row in await db.fetch("SELECT id, erasures FROM spaces WHERE id IN ?", list(space_ids))}


async def clear_empty_titles(tx: Transaction, session_ids: Collection[SessionId]) -> None:
    await tx.execute(
        """UPDATE sessions SET title_id = NULL, open_from = NULL
           WHERE id IN ? AND NOT EXISTS (SELECT 1 FROM messages WHERE session_id = sessions.id)""",
        list(session_ids),
    )
    await tx.execute(
        """UPDATE spaces SET title_id = NULL WHERE id IN (SELECT space_id FROM sessions WHERE id IN ?)
           AND NOT EXISTS (SELECT 1 FROM messages WHERE space_id = spaces.id)""",
        list(session_ids),
    )


async def clear_profiles(tx: Transaction, account_ids: Collection[AccountId]) -> None:
    ids = list(account_ids)
    await tx.execute("UPDATE accounts SET name_id = NULL WHERE id IN ?", ids)
    await tx.execute(
        "UPDATE people SET timezone = NULL, language = NULL WHERE id IN (SELECT person_id FROM accounts WHERE id IN ?)",
        ids,
    )
    await tx.execute(
        "UPDATE sessions SET title_id = NULL WHERE space_id IN (SELECT id FROM spaces WHERE owner_id IN ?)", ids
    )
    for table in ("appearances", "listings", "codes"):
        await tx.execute(f"DELETE FROM {table} WHERE account_id IN ?", ids)
