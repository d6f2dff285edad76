"""Turns the failures of PostgreSQL that an operator can fix into StorageError.

No line repeats the URL, which may hold a password, or the server's own words, which may hold stored values.
"""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg

from storage.errors import BusyError, FullError, StorageError


class LostError(StorageError):
    """The connection broke. A new one may work."""


_LOST = "The connection to PostgreSQL was lost. Check the server; wellkept connects again by itself."
_BY_CODE: dict[str, tuple[type[StorageError], str]] = {
    "08": (LostError, _LOST),
    "22P05": (StorageError, "The PostgreSQL database cannot hold this text. Create it with the encoding UTF8."),
    "25006": (StorageError, "The PostgreSQL database is read-only. Point storage.url at a server that takes writes."),
    "25P03": (LostError, _LOST),
    "28": (StorageError, "PostgreSQL refused the login. Check the user and password in storage.url, and pg_hba.conf."),
    "3D000": (StorageError, "The PostgreSQL server has no such database. Create it, or check storage.url."),
    "40P01": (BusyError, "Another program holds a lock in PostgreSQL. Close that one, or try again."),
    "42501": (StorageError, "The PostgreSQL user lacks a permission. Make it the owner of the database."),
    "53": (StorageError, "The PostgreSQL server has run out of memory or another resource. See its log."),
    "53100": (FullError, "The disk of the PostgreSQL server is full. Free some space."),
    "53300": (BusyError, "The PostgreSQL server has no connection to spare. Raise its max_connections."),
    "54000": (StorageError, "An id or a name is longer than PostgreSQL can index, so nothing was stored."),
    "55P03": (BusyError, "The PostgreSQL database is locked by another process. Close that one, or try again."),
    "57": (LostError, _LOST),
    "57014": (BusyError, "PostgreSQL cancelled a statement. Check its statement_timeout, or try again."),
    "57P03": (StorageError, "The PostgreSQL server is starting or stopping. Try again in a moment."),
    "58": (StorageError, "The PostgreSQL server failed to read or write its files. Check its disk and its log."),
    "XX": (StorageError, "PostgreSQL reports damaged data or an internal error. See its log."),
}
"""By SQLSTATE, or by its class, which is the first two characters."""


@contextmanager
def explained(*, connecting: bool = False) -> Iterator[None]:
    """Other failures pass through: they are faults in our SQL."""
    try:
        yield
    except asyncpg.PostgresError as error:
        code = error.sqlstate or ""
        if known := _BY_CODE.get(code) or _BY_CODE.get(code[:2]):
            raise known[0](known[1]) from None
        if connecting:
            raise StorageError(f"PostgreSQL refused the connection (code {code}). Check storage.url.") from None
        raise
    except (
        OSError,
        ValueError,
        OverflowError,
        LookupError,
        asyncpg.InterfaceError,
        asyncpg.InternalClientError,
    ) as error:
        if connecting:
            raise StorageError(_why_not_connected(error)) from None
        if _is_loss(error):
            raise LostError(_LOST) from None
        raise


def _is_loss(error: Exception) -> bool:
    if isinstance(error, asyncpg.InterfaceError):  # it has no class of its own for these
        return "is closed" in str(error) or "released back to the pool" in str(error)
    return isinstance(error, OSError | asyncpg.InternalClientError)


def _why_not_connected(error: Exception) -> str:
    match error:
        case ssl.SSLError():
            return "No secure connection to PostgreSQL could be made. Check sslmode and sslrootcert in storage.url."
        case socket.gaierror():
            return "The PostgreSQL server's name is not known. Check the host in storage.url."
        case OSError() | asyncpg.InternalClientError():
            return (
                "Cannot reach the PostgreSQL server. Check that it runs, and its host, port and sslmode in storage.url."
            )
    return "storage.url is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ / # ? %-encoded."
