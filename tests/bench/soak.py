"""The resident memory of `wellkept run` over 100,000 turns in 10,000 chats, with an instant model and no embeddings.

Chats are drawn at random, 50 at a time. The first half of the run is the warm-up. A chat has about 20 messages at
the end. Chats of over 200 would each keep a search index in RAM, up to `embeddings.index_cache_mb` for all.
"""

import argparse
import asyncio
import random
import time

from bot.settings.schema import Embeddings
from tests.bench.stage import open_stage
from tests.bench.talk import Verdicts

SAMPLES = 10
AT_ONCE = 50
MOST_GROWTH = 0.05


async def main(options):
    verdicts, rng, megabytes, step = Verdicts(), random.Random(1), [], options.turns // SAMPLES
    async with open_stage() as stage:
        await stage.start(embeddings__index_cache_mb=options.index_cache_mb)
        for sample in range(1, SAMPLES + 1):
            started = time.perf_counter()
            await stage.converse((rng.randint(1, options.chats) for _ in range(step)), AT_ONCE)
            megabytes.append(stage.megabytes)
            rate = step / (time.perf_counter() - started)
            seen = f"{sample * step:,} turns in {len(stage.asked):,} chats"
            print(f"{seen}: {megabytes[-1]:.0f} MB, {rate:.0f} turns a second", flush=True)
    growth = megabytes[-1] / megabytes[SAMPLES // 2 - 1] - 1
    verdicts.target(f"{growth:+.1%} over the second half", f"flat, within {MOST_GROWTH:.0%}", growth <= MOST_GROWTH)
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--chats", type=int, default=10_000)
    parser.add_argument("--index-cache-mb", type=int, default=Embeddings().index_cache_mb)
    asyncio.run(main(parser.parse_args())).exit()
