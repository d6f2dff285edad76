"""The SQL of copying a SQLite store, of checking a copy, and of what a restored one takes over from the old."""

import json
import sys
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from storage import access, facts, messages, meta, people, sessions, tombstones
from storage.connection import Database, Reader, Transaction
from storage.errors import StorageError
from storage.opening import connect, sqlite_path
from storage.records import AccountId, Mining, Options, PersonId
from storage.tombstones import Tombstone

_IN_USE_BYTE = 128
"""Every process that has a database open in WAL mode holds a shared lock on this byte of its index."""


@dataclass(frozen=True, slots=True)
class Wishes:
    """What people have asked to be left out. None of it is sealed, so reading it takes no key."""

    tombstones: list[Tombstone]
    opted_out: list[str]
    """Account keys."""
    vetoed: list[tuple[str, int]]
    """The session key and the position of each message whose fact was deleted."""
    retention_days: dict[str, int]
    """By account key."""
    options: dict[str, Options]
    """By session key."""
    persons: dict[str, PersonId]
    """Whose each account is, which tells the links that were undone."""
    blocked: list[str]


@asynccontextmanager
async def existing(url: str) -> AsyncIterator[Database]:
    """A bare connection to a store that is already there. Raises StorageError."""
    if (path := sqlite_path(url)) and not path.is_file():
        raise StorageError(f"There is no database at {url}. Check storage.url.")
    db = await connect(url)
    try:
        if not await db.has_table("tombstones"):
            raise StorageError("The database is not one of wellkept's. Check storage.url.")
        yield db
    finally:
        await db.close()


def is_open_elsewhere(path: Path) -> bool:
    """Works on a database that is too damaged to open. Call it while this process does not have it open."""
    if sys.platform == "win32":
        return False  # there, a file that is open cannot be replaced
    import fcntl

    try:
        with Path(f"{path}-shm").open("rb+") as index:
            fcntl.lockf(index, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _IN_USE_BYTE)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


async def copy(db: Database, empty_file: Path) -> None:
    """One instant of the store. It is built row by row, so nothing that was deleted comes along."""
    await db.fetch("VACUUM INTO ?", str(empty_file))


async def is_blank(db: Reader) -> bool:
    """Whether nothing was ever stored or forgotten in it."""
    return not await db.row("SELECT 1 FROM accounts UNION ALL SELECT 1 FROM tombstones LIMIT 1")


async def is_intact(db: Reader) -> bool:
    return await db.column("PRAGMA integrity_check(1)") == ["ok"] and not await db.row("PRAGMA foreign_key_check")


async def wishes(db: Reader) -> Wishes:
    vetoed = await db.fetch(
        "SELECT s.key, m.position FROM messages m JOIN sessions s ON s.id = m.session_id WHERE m.mining = 'vetoed'"
    )
    accounts = await db.fetch(
        "SELECT a.key, p.id, p.opted_out, p.retention_days FROM accounts a JOIN people p ON p.id = a.person_id"
    )
    return Wishes(
        [tombstone for _, tombstone in await tombstones.after(db, 0)],
        [key for key, _, opted_out, _ in accounts if opted_out],
        [(row[0], row[1]) for row in vetoed],
        {key: days for key, _, _, days in accounts if days},
        {key: Options(**json.loads(chosen)) for key, chosen in await db.fetch("SELECT key, options FROM sessions")},
        {key: person_id for key, person_id, _, _ in accounts},
        await access.keys_with(db, access.BLOCKED),
    )


async def take_over(tx: Transaction, wishes: Wishes) -> None:
    """Of two choices, the more private holds. Erasing by tombstones and by retention is left to the caller."""
    await _unlink_again(tx, wishes.persons)  # first, since the choices below are a person's, not an account's
    for key in wishes.blocked:
        await access.set_rule(tx, key, access.BLOCKED)
    for key, days in wishes.retention_days.items():
        account = await people.ensure(tx, key)
        await people.choose(tx, account.person_id, "retention_days", _shortest(days, account.retention_days))
    for session in await sessions.everywhere(tx):
        then, now = session.options, wishes.options.get(session.key, session.options)
        if _shortest(then.retention_days, now.retention_days) != (then.retention_days or None):
            await sessions.set_option(tx, session.id, "retention_days", now.retention_days)
        if then.listening and not now.listening:
            await sessions.set_option(tx, session.id, "listening", None)
    for key in wishes.opted_out:
        await people.choose(tx, (await people.ensure(tx, key)).person_id, "opted_out", 1)
    for session_key, position in wishes.vetoed:
        newly = await tx.column(
            """SELECT m.id FROM messages m JOIN sessions s ON s.id = m.session_id
               WHERE s.key = ? AND m.position = ? AND m.mining <> 'vetoed'""",
            session_key,
            position,
        )
        await facts.remove(tx, [fact.id for fact in await facts.made_from(tx, newly)])
        await messages.set_mining(tx, newly, Mining.VETOED)


async def _unlink_again(tx: Transaction, persons: Mapping[str, PersonId]) -> None:
    """The largest set of a person's accounts that is still linked stays together."""
    for person_id in await tx.column("SELECT person_id FROM accounts GROUP BY person_id HAVING COUNT(*) > 1"):
        accounts = [account for account in await people.accounts_of(tx, person_id) if account.key in persons]
        sizes = Counter(persons[account.key] for account in accounts)
        for account in accounts:
            if persons[account.key] != max(sizes, key=sizes.__getitem__):
                await people.unlink(tx, account)


def _shortest(*periods: int | None) -> int | None:
    return min(filter(None, periods), default=None)


async def without_messages(db: Reader, account_keys: Collection[str]) -> list[AccountId]:
    sql = "SELECT id FROM accounts a WHERE key IN ? AND NOT EXISTS (SELECT 1 FROM messages WHERE account_id = a.id)"
    return await db.column(sql, list(account_keys))


async def drop_work_in_progress(tx: Transaction) -> None:
    """What the bot was doing at the instant of the backup has since been done, and its codes have been used."""
    await tx.execute("UPDATE messages SET unanswered = 0 WHERE unanswered = 1")
    await tx.execute("UPDATE sessions SET holder = NULL, held_until = 0 WHERE holder IS NOT NULL")
    await tx.execute("UPDATE jobs SET holder = NULL, held_until = 0")
    await tx.execute("DELETE FROM listings")
    await tx.execute("DELETE FROM codes")


async def mirror_again(tx: Transaction) -> None:
    """The mirror beside the database may never have seen this copy's tombstones."""
    await meta.put(tx, "mirrored", "0")
