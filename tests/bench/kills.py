"""SIGKILL at random moments, while 20 chats send one to three messages at a time and a model streams its answers.

An answer is 2 to 6 pieces, 50 ms apart, so a kill finds some half shown and some whole but not stored yet.

Nine kills in ten come up to half a second after the process's 21st model call, and the others while it starts.
People go on writing while it is down. Each process is forked from one that has imported the libraries already, and
runs `wellkept run` with estimated token counts; both save time at each start. A last one answers what is left. After
every twentieth kill, a copy of the files is checked for integrity, so that the bot itself has to recover the originals.
"""

import argparse
import asyncio
import logging
import multiprocessing
import os
import random
import shutil
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from adapters.cli.main import cli
from tests.bench.stage import PATIENCE_SECONDS, open_stage, references
from tests.bench.talk import Verdicts
from tests.standins import vocabulary
from tests.support import NOTICE

CHATS = 20
PRELOADED = ["adapters.cli.run", "adapters.telegram.adapter", "openai", "httpcore2", "tiktoken", "tests.bench.stage"]


def run_bot(folder, variables):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    with Path("log").open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    cli(["run"])


def is_intact(folder):
    with tempfile.TemporaryDirectory() as copy:
        for path in folder.glob("wellkept.db*"):
            shutil.copy(path, copy)
        with closing(sqlite3.connect(Path(copy, "wellkept.db"))) as db:
            faults = db.execute("PRAGMA foreign_key_check").fetchall()
            return db.execute("PRAGMA integrity_check").fetchall() == [("ok",)] and not faults


async def write(stage, chat, rng, enough):
    while not enough.is_set():
        await asyncio.gather(*(stage.send(chat) for _ in range(rng.randint(1, 3))))


async def main(options):
    verdicts, rng, enough, checks = Verdicts(), random.Random(1), asyncio.Event(), []
    logging.getLogger("aiohttp.server").disabled = True  # each kill cuts the stand-ins off in mid-answer
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(PRELOADED)
    async with open_stage(keep_messages=True, delay=0.05, pause=0.05) as stage:
        writing = asyncio.gather(*(write(stage, chat, rng, enough) for chat in range(1, CHATS + 1)))
        no_vocabulary = {"TIKTOKEN_CACHE_DIR": vocabulary.unreadable_cache(stage.folder / "tiktoken")}
        variables = stage.environment(telegram__admins=1, log__level="error") | no_vocabulary
        for number in range(options.kills + 1):
            calls = stage.model.count
            process = forks.Process(target=run_bot, args=(stage.folder, variables))
            process.start()
            try:
                if number == options.kills:
                    enough.set()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(writing, PATIENCE_SECONDS)
                    await asyncio.sleep(2)  # for an answer that comes once more
                elif number % 10:
                    await stage.model.received(calls + CHATS + 1, PATIENCE_SECONDS)
                await asyncio.sleep(rng.uniform(0, 0.5))
                assert process.is_alive()
            finally:
                process.kill()
                process.join()
            if number % 20 == 0 or number == options.kills:
                checks.append(is_intact(stage.folder))
        stored, shown = stage.stored(), [text for text in stage.telegram.texts() if NOTICE not in text]
    asked = set(chain(*stage.asked.values()))
    copies, answers = Counter(chain(*stored.values())), Counter(chain(*map(references, shown)))
    print(f"{options.kills} kills during {len(asked):,} messages:")
    for what, count in {
        "messages lost": len(asked - copies.keys()),
        "stored twice": copies.total() - len(copies),
        "never answered": len(asked - answers.keys()),
        "chats stored out of order": sum(numbers != sorted(numbers) for numbers in stored.values()),
        f"of {len(checks)} integrity checks failed": checks.count(False),
    }.items():
        verdicts.target(f"{count} {what}", "0", not count)
    repeated = sum(count > 1 for count in answers.values())
    halves = sum(not references(text) for text in shown)
    print(f"  Left in the chats: {repeated} messages with more than one answer, and {halves} halves of an answer")
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    asyncio.run(main(parser.parse_args())).exit()
