"""Tells an event that a platform delivers again from a new one."""

from storage.connection import Reader, Transaction


async def seen_before(db: Reader, session_key: str, platform_id: str) -> bool:
    """Whether it was stored, erased, or dealt with and not stored."""
    found = await db.fetch(
        """SELECT 1 FROM messages m JOIN sessions s ON s.id = m.session_id WHERE s.key = ? AND m.platform_id = ?
           UNION ALL SELECT 1 FROM message_parts p JOIN sessions s ON s.id = p.session_id
                     WHERE s.key = ? AND p.platform_id = ?
           UNION ALL SELECT 1 FROM tombstones WHERE session_key = ? AND platform_id = ?
           UNION ALL SELECT 1 FROM handled WHERE session_key = ? AND platform_id = ?""",
        *[session_key, platform_id] * 4,
    )
    return bool(found)


async def was_not_stored(db: Reader, session_key: str, platform_id: str) -> bool:
    sql = "SELECT 1 FROM handled WHERE session_key = ? AND platform_id = ?"
    return bool(await db.fetch(sql, session_key, platform_id))


async def add(tx: Transaction, session_key: str, platform_id: str, expires_at: int) -> None:
    await tx.execute(
        "INSERT INTO handled VALUES (?, ?, ?) ON CONFLICT DO NOTHING", session_key, platform_id, expires_at
    )


async def expire(tx: Transaction, now: float) -> None:
    await tx.execute("DELETE FROM handled WHERE expires_at <= ?", int(now))
