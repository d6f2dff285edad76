"""Transfers of what a real turn stores, beside a gateway that keeps running."""

import io
import json

from adapters.importers.formats import import_files
from bot.transfer.exporting import write_export
from tests.support import GROUP, INES, TOMAS
from tests.transfer.samples import said, telegram


async def test_the_bot_answers_from_an_import_and_does_not_double_what_it_heard(bot, model, tmp_path):
    heard = (await bot.say("who has the ladder?", where=GROUP)).incoming
    old = said(1, 2, "The van is booked under Okonedo")
    again = said(2, int(INES.id), "@bot who has the ladder?", at=heard.sent_at)
    (path := tmp_path / "result.json").write_text(json.dumps(telegram(old, again, kind="private_group", chat_id=500)))
    assert (await import_files(bot.core, [path])).stored == 1
    await bot.say("whose name is the van under?", TOMAS, GROUP)
    assert "Okonedo" in json.dumps(model.replies[-1]["messages"])


async def test_a_store_that_the_bot_filled_moves_whole(bot, new_store):
    for text in ("I take Zolvarin", "/remember I live in Porto", "/remind in 2 hours call Mei", "I play the oboe"):
        await bot.say(text)
    await bot.go_quiet()
    await bot.forget("Zolvarin")
    await bot.settle()
    await write_export(bot.db, file := io.StringIO())
    content = json.loads(file.getvalue())
    assert [name for name in ("tombstones", "messages", "summaries", "facts", "usage") if not content[name]] == []
    empty = await new_store()
    await empty.load(content)
    assert await empty.export() == file.getvalue()
