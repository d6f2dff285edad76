"""A bot in a process of its own, between the Telegram and model stand-ins, and people who write to it.

Each message ends in a reference of its own. The model repeats the references that it is asked about, so that every
reply can be matched to its messages.
"""

import asyncio
import itertools
import os
import re
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path

import psutil

from tests.bench.talk import Talk
from tests.standins.model import NAME, ModelServer
from tests.standins.telegram import TOKEN, BotApi
from tests.standins.telegram_chats import user

WELLKEPT = ("-c", "from adapters.cli.main import main; main()", "run")
PATIENCE_SECONDS = 300
_REFERENCE = re.compile(r" \(ref (\d+)\)")
_END_OF_MEMORY = re.compile(r"^</\w+>$", re.MULTILINE)


def references(text):
    return [int(number) for number in _REFERENCE.findall(text)]


class _BotApi(BotApi):
    def _delete_webhook(self, **_):
        """The library's own poller starts with this."""
        return True


class Stage:
    def __init__(self, folder, telegram, model, timing):
        self.folder, self.telegram, self.model = folder, telegram, model
        self.talk = Talk()
        self.process = None
        self.asked = defaultdict(list)
        """For each chat, the references in the order of sending."""
        self.answered = defaultdict(list)
        """For each chat, the references in the order of their answers."""
        self._timing = timing
        self._numbers = itertools.count(1)
        self._waiting = {}
        for name in ("config.toml", "log"):
            (folder / name).touch()
        telegram.on_call, model.on_reply, model.on_background = self._note, self._answer, self.talk.summary

    def environment(self, **settings):
        """`section__key` overrides a setting."""
        settings = {
            "llm__base_url": self.model.url,
            "llm__model": NAME,
            "embeddings__model": "none",
            "limits__messages_per_minute": 0,
            "telegram__allow": "*",
            "telegram__base_url": self.telegram.url,
            "telegram__pace_sends": False,
            "log__level": "warning",
        } | settings
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("WELLKEPT", "OPENAI"))}
        variables |= {f"WELLKEPT_{name.upper()}": str(value) for name, value in settings.items()}
        return variables | {"TELEGRAM_TOKEN": TOKEN, "PYTHONPATH": str(Path(__file__).parents[2])}

    async def start(self, arguments=WELLKEPT, **settings):
        variables = self.environment(**settings)
        with (self.folder / "log").open("a") as log:
            self.process = await asyncio.create_subprocess_exec(
                sys.executable,
                *arguments,
                cwd=self.folder,
                env=variables,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=log,
            )

    async def kill(self):
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()

    def send(self, chat):
        """Returns a future for the answer."""
        number = next(self._numbers)
        self.asked[chat].append(number)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self.telegram.say(user(chat, "Ines"), f"{self.talk.question()} (ref {number})")
        return self._waiting[number]

    async def converse(self, chats, at_once):
        """A turn in each of these chats, which may repeat. Returns the seconds that each took."""
        chats, seconds, busy = iter(chats), [], defaultdict(asyncio.Lock)

        async def one_after_another():
            for chat in chats:
                async with busy[chat], asyncio.timeout(PATIENCE_SECONDS):
                    started = time.perf_counter()
                    await self.send(chat)
                    seconds.append(time.perf_counter() - started)

        await asyncio.gather(*(one_after_another() for _ in range(at_once)))
        return seconds

    @property
    def logged(self):
        """The bot's warnings and errors."""
        return (self.folder / "log").read_text().splitlines()

    @property
    def megabytes(self):
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    @property
    def cpu_seconds(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def query(self, sql):
        with closing(sqlite3.connect(self.folder / "wellkept.db")) as connection:
            return connection.execute(sql).fetchall()

    def stored(self):
        """For each chat, the references of the people's stored messages, in their order."""
        found = defaultdict(list)
        for key, text in self.query(
            """SELECT s.key, v.value FROM messages m JOIN sessions s ON s.id = m.session_id
               JOIN private_values v ON v.id = m.text_id WHERE m.kind = 'said' ORDER BY m.position"""
        ):
            found[int(key.removeprefix("telegram:"))] += references(text.decode())
        return found

    def _answer(self, request):
        new_text = _END_OF_MEMORY.split(request["messages"][-1]["content"])[-1]
        answer = self.talk.reply(ending="".join(f" (ref {number})" for number in references(new_text)))
        return replace(answer, **self._timing)

    def _note(self, call):
        if call.method not in ("sendMessage", "editMessageText"):
            return
        for number in references(call.fields["text"]):
            self.answered[call.fields["chat_id"]].append(number)
            if (waiting := self._waiting.pop(number, None)) and not waiting.done():
                waiting.set_result(None)


@asynccontextmanager
async def open_stage(*, keep_messages=False, **timing):
    """`timing` is the `delay` and `pause` of the model's answers."""
    with tempfile.TemporaryDirectory() as folder:
        async with _BotApi(keep=keep_messages) as telegram, ModelServer(keep_requests=False) as model:
            stage = Stage(Path(folder), telegram, model, timing)
            try:
                yield stage
            finally:
                await stage.kill()
                for line in stage.logged[:10]:
                    print(f"  The bot logged: {line}")
