"""Seals every private value under another key."""

from storage import meta, migrations
from storage.cipher import Cipher
from storage.connection import Database, Transaction

_PAGE_ROWS = 1000
_SEALED_COLUMNS = {
    "sqlite": """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
                 WHERE t.type = 'table' AND c.type = 'BLOB'""",
    "postgresql": """SELECT table_name, column_name FROM information_schema.columns
                     WHERE table_schema = current_schema() AND data_type = 'bytea'""",
}


async def rekey(db: Database, tx: Transaction, cipher: Cipher) -> None:
    """Once this is committed, the caller gives `db` the new cipher and scrubs it."""
    columns: dict[str, list[str]] = {}
    own_tables = migrations.table_names(migrations.steps())  # another program may share the database
    for table, column in await tx.fetch(_SEALED_COLUMNS[db.dialect]):
        if table in own_tables:
            columns.setdefault(table, []).append(column)
    for table, names in columns.items():
        await _reseal(tx, table, names, cipher)
    await meta.put(tx, "cipher", cipher.header)


async def _reseal(tx: Transaction, table: str, columns: list[str], cipher: Cipher) -> None:
    select = f"SELECT {', '.join(columns)}, id FROM {table} WHERE id > ? ORDER BY id LIMIT {_PAGE_ROWS}"
    update = f"UPDATE {table} SET {', '.join(f'{column} = ?' for column in columns)} WHERE id = ?"
    last_id = 0
    while rows := await tx.fetch(select, last_id):
        await tx.execute_many(
            update,
            [
                (*(None if value is None else cipher.seal(tx.cipher.unseal(value)) for value in values), row_id)
                for *values, row_id in rows
            ],
        )
        last_id = rows[-1][-1]
