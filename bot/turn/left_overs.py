"""What a turn notes on its message, so that a later process can finish it, and how that process takes it up."""

import json
from collections.abc import Sequence
from functools import partial

from bot.chat import Chat
from bot.platform import Attachment
from bot.turn.ask import Ask
from storage import messages, people
from storage.records import Message


def describe(files: Sequence[Attachment]) -> str:
    return json.dumps([(f.handle, f.name, f.media_type, f.size_bytes, f.duration_seconds) for f in files])


async def asks_for(chat: Chat, waiting: Sequence[Message]) -> list[Ask]:
    """There are none while the chat's platform is not connected here."""
    core, asks = chat.core, []
    for message in waiting:
        if not (chat.platform and message.account_id):
            continue
        described = await messages.noted_files(core.db, message.id)
        download = partial(chat.platform.download, chat.place, message.platform_id or "")
        files = tuple(
            Attachment(name, media_type, size_bytes, partial(download, handle), seconds, handle)
            for handle, name, media_type, size_bytes, seconds in json.loads(described or "[]")
        )
        language = (await people.get(core.db, message.account_id)).language or core.settings.bot.language
        outlet = chat.platform.outlet(chat.session.key, message.platform_id)
        asks.append(
            Ask(message.account_id, outlet, message.id, attachments=files, is_left_over=True, language=language)
        )
    return asks
