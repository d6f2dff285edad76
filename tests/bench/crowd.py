"""1,000 chats at once on `wellkept run`, with a model that takes a second, and no embeddings or send pacing.

In each round, every chat sends a message at the same instant, and a second one up to two seconds later.
The trial runs with the default `limits.model_calls`, and again with a call for every chat.
"""

import argparse
import asyncio
import random
import time
from statistics import median

from bot.settings.schema import Limits
from tests.bench.stage import PATIENCE_SECONDS, open_stage
from tests.bench.talk import Verdicts

MOST_MB = 500


async def write_twice(stage, chat, pause_seconds):
    started, first = time.perf_counter(), stage.send(chat)
    await asyncio.sleep(pause_seconds)
    await asyncio.gather(first, stage.send(chat))
    return time.perf_counter() - started


async def measure(chats, rounds, model_calls, verdicts):
    rng, seconds, megabytes, in_flight = random.Random(1), [], 0, 0
    async with open_stage(delay=1) as stage:
        await stage.start(limits__model_calls=model_calls)
        await stage.converse([1], 1)
        for _ in range(rounds):
            everyone = asyncio.gather(*(write_twice(stage, chat, rng.uniform(0, 2)) for chat in range(1, chats + 1)))
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not everyone.done():
                    megabytes, in_flight = max(megabytes, stage.megabytes), max(in_flight, stage.model.active)
                    await asyncio.sleep(0.05)
            seconds += everyone.result()
        stored, errors = stage.stored(), len(stage.logged)
    muddled = sum(not asked == stored[chat] == stage.answered[chat] for chat, asked in stage.asked.items())
    print(
        f"{chats:,} chats with model_calls = {model_calls} ({in_flight} seen at once): both answers came within "
        f"{median(seconds):.1f} s at the median and {max(seconds):.1f} s at most"
    )
    verdicts.target(f"{errors} warnings and errors", "0", not errors)
    verdicts.target(f"{muddled} chats not stored and answered once, in order", "0", not muddled)
    verdicts.target(f"{megabytes:.0f} MB at the peak", f"under {MOST_MB}", megabytes < MOST_MB)


async def main(options):
    verdicts = Verdicts()
    for model_calls in options.model_calls:
        await measure(options.chats, options.rounds, model_calls, verdicts)
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--model-calls", type=int, nargs="+", default=[Limits().model_calls, 1000])
    asyncio.run(main(parser.parse_args())).exit()
