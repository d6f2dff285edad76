"""Opens a store: connects, checks the key, and brings the schema up to date."""

from pathlib import Path

from storage import meta, migrations
from storage.cipher import cipher_for, new_cipher
from storage.connection import Database
from storage.errors import StorageError
from storage.sqlite import SQLite


async def connect(url: str) -> Database:
    """A bare connection: no key is checked and no migration runs."""
    if "://" in url:
        raise StorageError("storage.url must be the path of a SQLite file.")
    return await SQLite.connect(Path(url))


async def open_database(url: str, key: str = "") -> Database:
    """Raises StorageError, having changed nothing, for a wrong or missing key or a newer format."""
    db = await connect(url)
    try:
        if not await migrations.version(db):
            db.cipher = new_cipher(key)
            await migrations.migrate(db, migrations.steps())
        db.cipher = cipher_for(await meta.get(db, "cipher") or "", key)
        await migrations.migrate(db, migrations.steps())
    except BaseException:
        await db.close()
        raise
    return db
