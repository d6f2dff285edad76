"""Digests of single-use codes."""

from storage.connection import Transaction
from storage.records import AccountId


async def put(tx: Transaction, digest: str, purpose: str, account_id: AccountId | None, expires_at: int) -> None:
    """Takes the place of the account's earlier code for this purpose."""
    await tx.execute("DELETE FROM codes WHERE purpose = ? AND COALESCE(account_id, 0) = ?", purpose, account_id or 0)
    await tx.execute("INSERT INTO codes VALUES (?, ?, ?, ?)", digest, purpose, account_id, expires_at)


async def take(tx: Transaction, digest: str, purpose: str, now: float) -> tuple[bool, AccountId | None]:
    """Uses the code up. Returns whether it was valid, and whose it was."""
    row = await tx.row(
        "DELETE FROM codes WHERE digest = ? AND purpose = ? AND expires_at > ? RETURNING account_id",
        *(digest, purpose, int(now)),
    )
    return (True, row[0]) if row else (False, None)


async def expire(tx: Transaction, now: float) -> None:
    await tx.execute("DELETE FROM codes WHERE expires_at <= ?", int(now))
