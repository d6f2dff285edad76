"""SQLite's failures, in words that tell the operator what to do."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from storage.errors import BusyError, FullError, StorageError


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns the failures that an operator can fix into StorageError. Others are faults in our SQL."""
    try:
        yield
    except sqlite3.Error as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                raise BusyError(f"{path} is locked by another process. Close that one, or try again.") from error
            case sqlite3.SQLITE_FULL:
                raise FullError(f"The disk that holds {path} is full. Free some space.") from error
            case sqlite3.SQLITE_IOERR:
                raise StorageError(f"The disk failed to read or write {path}. Check its space and health.") from error
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                raise StorageError(f"{path} is read-only. Make it and its folder writable.") from error
            case sqlite3.SQLITE_CANTOPEN:
                raise StorageError(f"Cannot open {path}. Check storage.url and the file's permissions.") from error
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise StorageError(
                    f"{path} is damaged or is not a database. Check storage.url, or run `wellkept restore BACKUP`."
                ) from error
        raise
