"""Reads a message's pictures, voice notes and files, and stores what they say as messages that hang on it."""

from contextlib import suppress
from dataclasses import dataclass, field

from bot import spending
from bot.chat import Chat
from bot.errors import RefusedError
from bot.llm import ModelError
from bot.media import Reading
from bot.memory.prompt import UNSTORED, unstored
from bot.platform import Attachment, PlatformError, Quoted
from bot.recording import record
from bot.turn.reply_chain import may_pass_on
from storage import messages
from storage.records import Kind, Message


@dataclass(slots=True)
class Extras:
    """What the prompt gets beside stored text."""

    pictures: list[str] = field(default_factory=list)
    texts: list[Message] = field(default_factory=list)


async def read_own(chat: Chat, message: Message, files: tuple[Attachment, ...], extras: Extras) -> list[Exception]:
    """Returns the reason for each file that cannot be read."""
    failures: list[Exception] = []
    stored = {each.platform_id for each in await messages.attached(chat.core.db, [message.id])} if files else ()
    for number, attachment in enumerate(files):
        if _piece_id(message, number, 0) in stored:
            continue  # read before a restart
        try:
            reading = await _read(chat, attachment, extras)
        except (RefusedError, PlatformError, ModelError) as error:
            failures.append(error)
            continue
        pieces = _pieces(reading, message.kind)
        if message.id == UNSTORED:
            extras.texts += [unstored(chat, text, kind) for kind, text in pieces]
            continue
        async with chat.core.db.transaction() as tx:
            if not await messages.by_ids(tx, [message.id]):
                break  # erased meanwhile
            for part, (kind, text) in enumerate(pieces):
                own_id = _piece_id(message, number, part)
                await record(tx, chat, chat.asker, kind, text, message.sent_at, [own_id], parent_id=message.id)
    return failures


async def read_quoted(chat: Chat, quoted: Quoted, extras: Extras) -> None:
    """For "what is this?" in reply to a file. It is someone else's, or stored already, so nothing is stored."""
    if not (quoted.attachments and await may_pass_on(chat, quoted)):
        return
    with suppress(RefusedError, PlatformError):  # the question may not be about the file at all
        chat.core.media.check(quoted.attachments)
        for attachment in quoted.attachments:
            reading = await _read(chat, attachment, extras)
            extras.texts += [unstored(chat, text, Kind.MEDIA) for _, text in _pieces(reading, Kind.MEDIA)]


async def _read(chat: Chat, attachment: Attachment, extras: Extras) -> Reading:
    reading = await chat.core.media.read(attachment, chat.model)
    if reading.completion:
        await spending.record_now(chat, reading.completion.model, spending.MEDIA, reading.completion.usage)
    if reading.image_url:
        extras.pictures.append(reading.image_url)
    return reading


def _piece_id(message: Message, file_number: int, part: int) -> str:
    return f"{message.platform_id}#{file_number}.{part}"


def _pieces(reading: Reading, spoken_kind: Kind) -> list[tuple[Kind, str]]:
    """A voice note is its sender's own words, so it can give facts."""
    spoken = [(spoken_kind, reading.spoken)] if reading.spoken else []
    return spoken + [(Kind.MEDIA, passage) for passage in reading.passages]
