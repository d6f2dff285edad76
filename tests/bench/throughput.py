"""Turns a second with an instant model, beside a bot on the same libraries that keeps its history in a dict.

Each bot runs in a process of its own, with embeddings and send pacing off. In each chat, a person sends the next
message as soon as the last is answered. The bots take turns, a stretch of each chat at a time, so that all meet the
same load on the machine. The first stretch warms up and is not counted; by the last, wellkept's chats are long enough
for summaries and recall. At the end wellkept is killed, and its database must hold every message.
"""

import argparse
import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack

from tests.bench.stage import WELLKEPT, open_stage
from tests.bench.talk import Verdicts

BOTS = {
    "wellkept": WELLKEPT,
    "dict bot": ("-m", "tests.bench.plain_bot"),
    "dict bot on aiohttp": ("-m", "tests.bench.plain_bot", "--tuned"),
}
STRETCH_TURNS = 10
LEAST_RATIO = 0.5


async def main(options):
    verdicts, seconds, cpu_seconds = Verdicts(), Counter(), Counter()
    stretch = [*range(1, options.chats + 1)] * STRETCH_TURNS
    async with AsyncExitStack() as stack:
        stages = {name: await stack.enter_async_context(open_stage()) for name in BOTS}
        for name, stage in stages.items():
            await stage.start(BOTS[name], memory__strategy=options.strategy)
            await stage.converse(stretch, options.chats)
        for number in range(2, options.stretches + 2):
            rates = []
            for name, stage in stages.items():
                started, cpu_before = time.perf_counter(), stage.cpu_seconds
                await stage.converse(stretch, options.chats)
                seconds[name] += (took := time.perf_counter() - started)
                cpu_seconds[name] += stage.cpu_seconds - cpu_before
                rates.append(f"{name} {len(stretch) / took:.0f}")
            print(f"Turns a second, up to turn {number * STRETCH_TURNS} of each chat: {', '.join(rates)}", flush=True)
        ours = stages["wellkept"]
        await ours.kill()
        durable = ours.stored() == ours.asked
    turns = len(stretch) * options.stretches
    for name in BOTS:
        print(
            f"{name}: {turns / seconds[name]:.0f} turns a second, {1000 * cpu_seconds[name] / turns:.1f} ms of CPU each"
        )
    for name in list(BOTS)[1:]:
        ratio = seconds[name] / seconds["wellkept"]
        verdicts.target(f"{ratio:.2f} of the rate of the {name}", f"at least {LEAST_RATIO}", ratio >= LEAST_RATIO)
    verdicts.target(f"every message stored once, in order: {durable}", "True", durable)
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=int, default=50)
    parser.add_argument("--stretches", type=int, default=7, help=f"of {STRETCH_TURNS} turns in each chat")
    parser.add_argument("--strategy", default="hybrid")
    asyncio.run(main(parser.parse_args())).exit()
