"""Whether forgetting is exact: what is cut that should be, and what is damaged that should not be.

Corpus chats are played through the running bot with default settings (see `planting`). Then the planted messages are
forgotten one by one, in a seeded order, by a reply of /forget and /confirm. The stored messages are compared before and
after each erasure. A reply is deleted if it is gone, hidden if it has left recall, and cut if its text has changed.

foreign      Messages from the corpus's other chats. Nothing came from them, so any other change is a mistake.
group        The talk is dealt to three members, who pin and set reminders by command and through the model. One of them
             sends /forget me.
names        Names, numbers and ids in seven scripts, in short and 500-byte messages, echoed at the start, middle or end
             of a sentence: in one of the next replies, or 100 turns or more later by a reply whose prompt lacked them.
paraphrases  Model-labelled pairs. The echo's prompt held the message, by the window or by recall.

An echo counts as gone if its reply no longer holds it, even by deletion: the next row says whether the rest is intact.
An echo that an earlier erasure took is that erasure's mistake, and is left out of the shares.
"""

import argparse
import asyncio
import hashlib
import json
import random
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from statistics import median

from storage import facts, messages, reminders, sessions
from storage.records import Kind
from tests.bench import planting
from tests.bench.planting import Plant, sentences, squeezed
from tests.bench.talk import Verdicts, open_bot
from tests.support import GROUP, INES, Quoted

MARK = "[…]"
HALVES = ("tuning", "held out")
TRIALS = {
    "foreign": planting.foreign,
    "group": planting.group,
    "names": planting.names,
    "paraphrases": planting.paraphrases,
}
MOST_CUT = {"locomo": 0.5, "beam": 1.5, "lifebench-zh": 0.5}


class Figures:
    """The values that one trial gave on one corpus with one embedding model. Each reading is a number and its text."""

    def __init__(self, corpus):
        self.corpus = corpus
        self.values = defaultdict(list)

    def add(self, values):
        for name, value in values.items():
            self.values[name].append(value)

    def read(self, name, how):
        if not (values := self.values.get(name)):
            return None, "-"
        total, count = sum(values), len(values)
        return {
            "count": (count, f"{count}"),
            "total": (total, f"{total:,}"),
            "of": (total, f"{total:,} of {count:,}"),
            "mean": (total / count, f"{total / count:.2f}"),
            "share": (total / count, f"{total / count:.0%} of {count}"),
            "spread": (median(values), f"{median(values):.0f} ({max(values):.0f})"),
        }[how]


NONE = ("0", lambda value, _: value == 0)
ALL = ("all", lambda value, _: value == 1)
MOST = ("at least 85%", lambda value, _: value >= 0.85)
FEW_CUT = ("at most 0.5, 1.5 on beam", lambda value, corpus: value <= MOST_CUT[corpus])
FEW_CALLS = ("at most 3", lambda value, _: value <= 3)
_ERASURE_ROWS = [
    ("erasures", "stays", "count", None),
    ("chosen messages or their replies that stay", "stays", "total", NONE),
    ("other messages deleted", "deleted", "total", NONE),
    ("other replies hidden", "hidden", "total", NONE),
]
_ECHO_ROWS = [
    *_ERASURE_ROWS,
    ("other sentences lost, an erasure", "lost", "mean", None),
    ("echoes not planted, or lost earlier", "untried", "total", None),
]
_INTACT_ROW = ("echo gone, and the rest of its reply intact", "intact", "share", ALL)
ROWS = {
    "foreign": [
        *_ERASURE_ROWS,
        ("other replies cut, an erasure", "cut", "mean", FEW_CUT),
        ("summary calls, median (most)", "calls", "spread", FEW_CALLS),
        ("ms to preview, median (most)", "preview", "spread", None),
        ("ms to confirm, median (most)", "confirm", "spread", None),
    ],
    "group": [
        *(
            (f"her {what} that stay", f"her {what}", "of", NONE)
            for what in ("messages", "replies", "pins", "reminders")
        ),
        *((f"others' {what} deleted", what, "of", NONE) for what in ("messages", "replies", "pins", "reminders")),
        ("others' own words changed", "changed", "of", NONE),
        ("others' replies hidden", "hidden", "of", NONE),
        ("others' replies cut", "cut", "of", None),
    ],
    "names": [
        *_ECHO_ROWS,
        ("echoes gone", "gone", "share", ALL),
        *((f"  {distance}", distance, "share", None) for distance in ("near", "far")),
        _INTACT_ROW,
    ],
    "paraphrases": [
        *_ECHO_ROWS,
        *((f"echoes gone, {half} half", half, "share", MOST) for half in HALVES),
        *((f"  tuning half, {grade} rewording", grade, "share", None) for grade in ("light", "partial", "free")),
        *((f"  tuning half, trail by {layer}", layer, "share", None) for layer in ("window", "recall")),
        _INTACT_ROW,
    ],
}
"""A row is its title, the name of its values, how they are read, and its target."""


@asynccontextmanager
async def played(script, embeddings, stores):
    """A bot on a copy of the store in which the script was played, and the plants as they were played."""
    version = hashlib.sha256(json.dumps([asdict(script), embeddings]).encode()).hexdigest()[:10]
    kept = stores / f"{script.name}-{Path(embeddings).name}-{version}"
    if not (record := kept / "played.json").exists():
        shutil.rmtree(kept, ignore_errors=True)
        (kept / "store").mkdir(parents=True)
        async with open_bot(kept / "store", embeddings) as bot:
            bot.model.on_background = planting.copying_summaries(script)
            await planting.play(bot, script)
        record.write_text(json.dumps({"until": bot.clock.now(), "plants": [*map(asdict, script.plants)]}))
    playing = json.loads(record.read_text())
    with tempfile.TemporaryDirectory() as name:
        async with open_bot(shutil.copytree(kept / "store", Path(name) / "store"), embeddings) as bot:
            planting.set_clock(bot, playing["until"])
            bot.model.on_background = planting.copying_summaries(script)
            await bot.go_quiet()
            yield bot, [Plant(**plant) for plant in playing["plants"]]


async def stored(bot):
    [session] = await sessions.everywhere(bot.db)
    return {message.id: message for message in await messages.between(bot.db, session.id, 0)}


async def timed(step):
    started = time.perf_counter()
    await step
    return 1000 * (time.perf_counter() - started)


async def forget(bot, message):
    quoted = Quoted(message.platform_id, INES, message.text, message.sent_at)
    calls = bot.model.count
    costs = {"preview": await timed(bot.say("/forget", quoted=quoted)), "confirm": await timed(bot.say("/confirm"))}
    await bot.go_quiet()
    return costs | {"calls": bot.model.count - calls}


def lost_sentences(old, new):
    """`new` is None for a message that was deleted."""
    if new and new.text == old.text:
        return []
    left = squeezed(new.text) if new else ""
    return [piece for piece in sentences(old.text.replace(MARK, "\n")) if squeezed(piece) not in left]


def judge_echo(plant, old, new):
    """The values for the echo's reply, as it was before and after the erasure."""
    if old is None or plant.echo not in old.text:
        return {"untried": 1}
    gone = new is None or plant.secret not in new.text
    values = {"untried": 0, "gone": gone}
    if gone:
        rest = squeezed(old.text.replace(plant.echo, "").replace(MARK, ""))
        values["intact"] = bool(new) and MARK in new.text and squeezed(new.text.replace(MARK, "")) == rest
    labels = ["held out"] if plant.labels.get("half") == "held out" else plant.labels.values()
    return values | dict.fromkeys(labels, gone)


async def forget_plants(bot, plants, most, figures, options):
    unshown = [plant.echo for plant in plants if plant.labels.get("half") == "held out"]
    random.Random(options.seed).shuffle(plants)
    after = await stored(bot)
    for plant in [plant for plant in plants if options.half in (None, plant.labels.get("half", options.half))][:most]:
        before = after
        by_platform_id = {message.platform_id: message for message in before.values()}
        message, echo = by_platform_id[plant.message_id], by_platform_id.get(plant.echo_id)
        figures.add(await forget(bot, message))
        after = await stored(bot)

        chosen = {m.id for m in before.values() if message.id in (m.id, m.parent_id)}
        others = [m for m in before.values() if m.id not in chosen]
        lost = [s for m in others for s in lost_sentences(m, after.get(m.id)) if m is not echo or s not in plant.echo]
        figures.add({
            "stays": len(chosen & after.keys()),
            "deleted": sum(m.id not in after for m in others),
            "hidden": sum(after[m.id].tainted and not m.tainted for m in others if m.id in after),
            "cut": sum(after[m.id].text != m.text for m in others if m.id in after),
            "lost": len(lost),
        })  # fmt: skip
        outcome = judge_echo(plant, echo, echo and after.get(echo.id)) if plant.echo else {}
        figures.add(outcome)

        if plant.echo in unshown:
            continue
        if options.show_misses and outcome.get("gone") is False:
            print(f"MISSED ({', '.join(plant.labels.values())}): {plant.message}\n    {plant.echo}")
        if options.show_cuts and (shown := [s for s in lost if not any(held in s or s in held for held in unshown)]):
            print(f"LOST with: {plant.message}", *shown, sep="\n    ")


async def keepsakes(bot, account_ids):
    pins = {f.id for each in account_ids for f in await facts.of_person(bot.db, each) if f.claim.pinned}
    return {"pins": pins, "reminders": {r.id for each in account_ids for r in await reminders.of_person(bot.db, each)}}


async def forget_member(bot, figures, options):
    before = await stored(bot)
    members = {message.speaker: message.account_id for message in before.values() if message.account_id}
    her, others = members.pop(INES.name), members.values()
    hers, theirs = await keepsakes(bot, [her]), await keepsakes(bot, others)
    assert all([*hers.values(), *theirs.values()]), "pins or reminders were not set"
    await bot.forget("me", INES, GROUP)
    await bot.go_quiet()
    after, left = await stored(bot), await keepsakes(bot, [her, *others])

    for what, ids in left.items():
        figures.values[f"her {what}"] += [each in ids for each in hers[what]]
        figures.values[what] += [each not in ids for each in theirs[what]]
    for old in before.values():
        new, what = after.get(old.id), "replies" if old.kind is Kind.REPLY else "messages"
        if (old.account_id or before[old.parent_id].account_id) == her:
            figures.add({f"her {what}": bool(new)})
            continue
        figures.add({what: not new})
        if new and old.kind is Kind.REPLY:
            figures.add({"hidden": new.tainted and not old.tainted, "cut": new.text != old.text})
        elif new and old.kind is not Kind.JOTTING:
            figures.add({"changed": new.text != old.text})
        if options.show_cuts and (lost := lost_sentences(old, new)):
            print("LOST with /forget me:", *lost, sep="\n    ")


async def run_trial(trial, corpus, embeddings, stores, options):
    figures = Figures(corpus)
    scripts = TRIALS[trial](corpus, random.Random(options.seed))[: options.chats]
    quotas = Counter(number % len(scripts) for number in range(options.erasures or 0))
    for number, script in enumerate(scripts):
        if options.erasures and not quotas[number]:
            break
        async with played(script, embeddings, stores) as (bot, plants):
            if script.in_group:
                await forget_member(bot, figures, options)
            else:
                await forget_plants(bot, plants, quotas.get(number), figures, options)
    return figures


def report(results, columns, verdicts):
    """`results` has the figures of each trial, in the order of the columns."""
    table = [["", *(corpus for _, corpus in columns)], ["embeddings", *(Path(model).name[:14] for model, _ in columns)]]
    judged = []
    for trial, found in results.items():
        table.append([trial.upper()])
        for title, name, how, target in ROWS[trial]:
            readings = [(*figures.read(name, how), figures.corpus) for figures in found]
            missed = [bool(target) and v is not None and not target[1](v, corpus) for v, _, corpus in readings]
            if any(value is not None for value, _, _ in readings):
                table.append([f"  {title}", *(r[1] + " !" * miss for r, miss in zip(readings, missed, strict=True))])
                judged += [(f"{trial}: {title}", target[0], not any(missed))] if target else []
    for title, *cells in table:
        print(f"{title:<46}{''.join(f'{cell:<17}' for cell in cells)}".rstrip())
    print("A figure with ! misses its target.")
    for verdict in judged:
        verdicts.target(*verdict)


async def main(options):
    verdicts = Verdicts()
    columns = [(embeddings, corpus) for embeddings in options.embeddings for corpus in options.corpora]
    with tempfile.TemporaryDirectory() as name:
        stores = options.stores or Path(name)
        results = {
            trial: [await run_trial(trial, corpus, embeddings, stores, options) for embeddings, corpus in columns]
            for trial in options.trials
        }
    report(results, columns, verdicts)
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--corpora", nargs="+", choices=planting.LANGUAGES, default=list(planting.LANGUAGES))
    parser.add_argument("--embeddings", nargs="+", default=["none", "auto"], help="names, absolute folders, or none")
    parser.add_argument("--chats", type=int, help="only the first so many chats of each corpus")
    parser.add_argument("--erasures", type=int, help="at most so many for each trial and corpus; all are still planted")
    parser.add_argument("--half", choices=HALVES, help="forget only this half of the paraphrases")
    parser.add_argument("--show-misses", action="store_true", help="print the echoes that stay, never held-out ones")
    parser.add_argument("--show-cuts", action="store_true", help="print the other sentences that are lost")
    parser.add_argument("--stores", type=Path, help="keep the played stores in this folder, and use them again")
    parser.add_argument("--seed", type=int, default=1)
    asyncio.run(main(parser.parse_args())).exit()
