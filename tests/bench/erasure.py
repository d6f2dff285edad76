"""Whether forgotten words leave the files, and what an erasure and a scrub cost in a large store.

Traces: five people say made-up words, which the model repeats in its replies and summaries, while a sixth never stops
talking. Each word is forgotten with /forget and /confirm, 50 words later. Once no scrub is owed, every file is searched
with the bot still running. The same trial without the scrub shows that the search can find them.

Times: in stores made as for `big_store`, a message from the middle of a chat is erased. Then the scrub runs while
another chat talks without a pause.
"""

import argparse
import asyncio
import re
import string
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

from bot import work
from bot.erasure import Selection, erase, scrub_if_owed
from bot.erasure.scrubbing import REST_FACTOR
from storage import jobs, messages, sessions
from tests.bench.big_store import CHAT_MESSAGES, copy_chat, hold_one_chat, person
from tests.bench.talk import Verdicts, open_bot
from tests.digests import digest, material

SECRET = re.compile("zq[a-z]{10}")
PEOPLE = 5
WORDS_UNTIL_FORGOTTEN = 50
TIMED_ERASURES = 20


@asynccontextmanager
async def chatter(bot, number):
    """Yields the milliseconds of each turn, in a chat that talks for as long as the block runs."""
    milliseconds, talking = [], True

    async def talk():
        while talking:
            started = time.perf_counter()
            await bot.say(bot.talk.question(), person(number))
            milliseconds.append(1000 * (time.perf_counter() - started))

    task = asyncio.create_task(talk())
    try:
        yield milliseconds
    finally:
        talking = False
        await task


def repeat_secrets(bot):
    def reply(request):
        return " ".join([bot.talk.about(30), *SECRET.findall(material(request).splitlines()[-1])])

    def summary(request):
        return digest(" ".join([bot.talk.about(20), *list(dict.fromkeys(SECRET.findall(material(request))))[-20:]]))

    bot.model.on_reply, bot.model.on_background = reply, summary


async def traces(folder, erasures, *, scrubs):
    """How many forgotten words and how many of those not forgotten are in the files, and the turns beside them."""
    async with open_bot(folder, background=True) as bot:
        repeat_secrets(bot)
        if not scrubs:
            bot.db.scrub = lambda: asyncio.sleep(0)
        letters = (bot.talk.rng.choices(string.ascii_lowercase, k=10) for _ in range(erasures + WORDS_UNTIL_FORGOTTEN))
        secrets = ["zq" + "".join(each) for each in letters]
        async with chatter(bot, PEOPLE + 1) as turns:
            for number, secret in enumerate(secrets):
                await bot.say(f"{bot.talk.question()} {secret} {bot.talk.question()}", person(1 + number % PEOPLE))
                if (old := number - WORDS_UNTIL_FORGOTTEN) >= 0:
                    await bot.forget(secrets[old], person(1 + old % PEOPLE))
        while await jobs.find(bot.db, work.SCRUB, 0):
            bot.clock.advance(60)  # past the rest that follows a slow scrub
            await bot.settle()
        found = set(SECRET.findall("".join(path.read_bytes().decode("latin-1") for path in folder.iterdir())))
    return len(found.intersection(secrets[:erasures])), len(found.intersection(secrets[erasures:])), len(turns)


async def times(folder, chats, embeddings):
    megabytes = copy_chat(folder / "one", store := folder / str(chats), chats)
    async with open_bot(store, embeddings) as bot:
        bot.model.on_reply = bot.talk.reply()
        milliseconds = []
        for session in (await sessions.everywhere(bot.db))[1 : TIMED_ERASURES + 1]:
            middle = (await messages.between(bot.db, session.id, 0))[CHAT_MESSAGES // 2]
            started = time.perf_counter()
            assert (await erase(bot.core, selection=Selection([middle.id]))).messages == 1
            milliseconds.append(1000 * (time.perf_counter() - started))
        async with chatter(bot, 1) as turns:
            await asyncio.sleep(1)
            started = time.perf_counter()
            await scrub_if_owed(bot.core)
            seconds = time.perf_counter() - started
    print(
        f"{chats * CHAT_MESSAGES:,} messages ({megabytes:,.0f} MB): an erasure takes {median(milliseconds):.0f} ms "
        f"(at most {max(milliseconds):.0f}); a scrub takes {seconds:.1f} s, and the next may follow "
        f"{REST_FACTOR * seconds:.0f} s later; another chat's reply took {max(turns) / 1000:.1f} s at most "
        f"(usually {median(turns):.0f} ms)",
        flush=True,
    )


async def main(options):
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.erasures:
            hits, kept, turns = await traces(folder / "scrubbed", options.erasures, scrubs=True)
            print(f"{options.erasures} erasures beside {turns:,} turns of another chat:")
            verdicts.target(f"{hits} forgotten words in the files", "0", not hits)
            verdicts.target(f"{kept} words not forgotten in the files", "all", kept == WORDS_UNTIL_FORGOTTEN)
            hits, _, _ = await traces(folder / "unscrubbed", options.erasures, scrubs=False)
            verdicts.target(f"{hits} forgotten words in the files without the scrub", "some", hits > 0)
        if options.messages:
            await hold_one_chat(folder / "one", options.embeddings)
        for size in options.messages:
            await times(folder, size // CHAT_MESSAGES, options.embeddings)
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--erasures", type=int, default=500, help="0 skips the search for traces")
    parser.add_argument("--messages", type=int, nargs="*", default=[100_000, 1_000_000], help="the sizes to time")
    parser.add_argument("--embeddings", default="auto", help="in the timed stores: a name, an absolute folder, or none")
    asyncio.run(main(parser.parse_args())).exit()
