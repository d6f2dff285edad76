"""The time that the bot adds to a turn, with 1,000,000 messages in 1,000 chats against 10,000 in 10.

One chat of 1,000 messages is held with the real bot, and then copied in SQL with its vectors, summaries and the
sources of its replies. Rows of different chats are interleaved, as they would be had all been talking at once.
The large store is timed twice: in ten busy chats like the small one's, and in chats whose index is not in RAM.
The three take turns, so that all meet the same load. Background work is done between turns and is not timed.
"""

import argparse
import asyncio
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from bot.platform import Sender
from tests.bench.talk import Verdicts, open_bot

CHAT_MESSAGES = 1000
BUSY_CHATS = 10
_OWN = dict.fromkeys(("person_id", "owner_id", "account_id", "space_id", "session_id"), "n + 0 * {column}")
_VALUE_COLUMNS = ("text_id", "terms_id", "vector_id", "files_id", "name_id", "title_id")
_INTERLEAVED = dict.fromkeys(("id", "parent_id", "reply_id", *_VALUE_COLUMNS), "{column} * {chats} + n")
_IS_TEXT = "id IN (SELECT text_id FROM source.messages)"
_CHANGES = {
    "people": {"id": "n"},
    "accounts": {"id": "n", "key": "'telegram:' || n"},
    "spaces": {"id": "n", "key": "'private:telegram:' || n"},
    "sessions": {"id": "n", "key": "'telegram:' || n"},
    "messages": {},
    "reply_sources": {},
    "summaries": {},
    # Each text differs, or the bot's cache of token counts would know them all. Last, after the triggers have fired.
    "private_values": {"value": f"CASE WHEN {_IS_TEXT} THEN CAST(value || ' ' || n AS BLOB) ELSE value END"},
}


def person(number):
    return Sender(str(number), "Ines")


async def hold_one_chat(folder, embeddings):
    """A day's pause follows every 25 turns, and the last sitting ends now."""
    async with open_bot(folder, embeddings, seed=0) as bot:
        bot.clock.advance(days=1 - CHAT_MESSAGES // 50)
        for number in range(CHAT_MESSAGES // 2):
            bot.clock.advance(days=bool(number) and number % 25 == 0)
            await bot.settle()
            await bot.turn()
        await bot.settle()


def copy_chat(source, folder, chats):
    """The chats of the new store are those of `person(1)` to `person(chats)`."""
    shutil.copytree(source, folder)
    with closing(sqlite3.connect(folder / "wellkept.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000")
        db.execute("ATTACH ? AS source", [str(source / "wellkept.db")])
        db.execute("CREATE TEMP TABLE copies (n INTEGER PRIMARY KEY)")
        db.executemany("INSERT INTO copies VALUES (?)", [(n,) for n in range(1, chats + 1)])
        for table, changes in _CHANGES.items():
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            values = [(_OWN | _INTERLEAVED | changes).get(c, c).format(column=c, chats=chats) for c in columns]
            db.execute(f"DELETE FROM main.{table}")
            db.execute(f"INSERT INTO main.{table} SELECT {', '.join(values)} FROM source.{table} CROSS JOIN copies")
        assert db.execute("SELECT COUNT(*) FROM main.messages").fetchone() == (chats * CHAT_MESSAGES,)
    return (folder / "wellkept.db").stat().st_size / 1e6


async def time_turns(small, large, options):
    milliseconds = {"small": [], "busy": [], "cold": []}
    for number in range(BUSY_CHATS + min(options.turns, options.chats - 2 * BUSY_CHATS)):
        busy, cold = 1 + number % BUSY_CHATS, 1 + BUSY_CHATS + number
        for name, bot, chat in (("small", small, busy), ("busy", large, busy), ("cold", large, cold)):
            milliseconds[name].append(await bot.turn(person(chat)))
            await bot.settle()
    return {name: np.percentile(times[BUSY_CHATS:], [50, 95]) for name, times in milliseconds.items()}


async def main(options):
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        await hold_one_chat(folder / "one", options.embeddings)
        copy_chat(folder / "one", folder / "small", BUSY_CHATS)
        megabytes = copy_chat(folder / "one", folder / "large", options.chats)
        async with (
            open_bot(folder / "small", options.embeddings) as small,
            open_bot(folder / "large", options.embeddings, seed=2) as large,
        ):
            times = await time_turns(small, large, options)
    usual, slow = times["small"]
    print(f"{BUSY_CHATS * CHAT_MESSAGES:,} messages: {usual:.1f} ms at the median and {slow:.1f} ms at p95")
    for name, where in (("busy", "in busy chats"), ("cold", "in chats whose index has to be loaded")):
        median, p95 = times[name]
        print(f"{options.chats * CHAT_MESSAGES:,} messages ({megabytes:,.0f} MB), {where}:")
        verdicts.target(f"{median:.1f} ms at the median, {median / usual:.2f} times", "1.5", median <= 1.5 * usual)
        verdicts.aim(f"{p95:.1f} ms at p95", "25 ms", p95 <= 25)
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=int, default=1000, help="in the large store; more than 20")
    parser.add_argument("--turns", type=int, default=300, help="timed in each of the three")
    parser.add_argument("--embeddings", default="auto", help="a model's name, an absolute folder, or none")
    asyncio.run(main(parser.parse_args())).exit()
