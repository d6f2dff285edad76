"""The SQL of copying a SQLite store, and of checking a copy."""

from pathlib import Path

from storage.connection import Database, Reader


async def copy(db: Database, empty_file: Path) -> None:
    """One instant of the store. It is built row by row, so nothing that was deleted comes along."""
    await db.fetch("VACUUM INTO ?", str(empty_file))


async def is_blank(db: Reader) -> bool:
    """Whether nothing was ever stored or forgotten in it."""
    return not await db.row("SELECT 1 FROM accounts UNION ALL SELECT 1 FROM tombstones LIMIT 1")


async def is_intact(db: Reader) -> bool:
    return await db.column("PRAGMA integrity_check(1)") == ["ok"] and not await db.row("PRAGMA foreign_key_check")
