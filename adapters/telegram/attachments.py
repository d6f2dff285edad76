"""What a message carries besides text. The core decides what it can read, and only then is anything downloaded."""

import mimetypes
from functools import partial

from telegram import Message

from adapters.telegram.api import Api, patiently, seconds
from bot.platform import Attachment, PlatformError

# An animation also comes as a document, so it is looked for first.
FILES = {
    "photo": ("photo.jpg", "image/jpeg"),
    "voice": ("voice.ogg", "audio/ogg"),
    "audio": ("audio.mp3", "audio/mpeg"),
    "animation": ("animation.mp4", "video/mp4"),
    "video": ("video.mp4", "video/mp4"),
    "video_note": ("video.mp4", "video/mp4"),
    "document": ("file", "application/octet-stream"),
}
WITHOUT_A_FILE = ("sticker", "venue", "location", "contact", "poll", "dice", "story", "game", "checklist", "paid_media")


def attachments(message: Message, api: Api) -> tuple[Attachment, ...]:
    for kind, (usual_name, usual_type) in FILES.items():
        if found := getattr(message, kind):
            file = found[-1] if kind == "photo" else found  # sizes come smallest first
            name = getattr(file, "file_name", None) or usual_name
            media_type = getattr(file, "mime_type", None) or mimetypes.guess_type(name)[0] or usual_type
            duration = getattr(file, "duration", None)
            fetch = partial(download, api, file.file_id)
            length, key = duration and seconds(duration), f"{message.message_id}:{file.file_unique_id}"
            return (Attachment(name, media_type, file.file_size, fetch, length, file.file_id, key),)
    if message.sticker and message.sticker.emoji:
        return ()  # it reads as its emoji
    for kind in WITHOUT_A_FILE:
        if getattr(message, kind):
            key = f"{message.message_id}:{kind}"
            return (Attachment(kind, f"application/x-telegram-{kind}", None, _no_file, key=key),)
    return ()


async def download(api: Api, file_id: str) -> bytes:
    file = await patiently(partial(api.call, partial(api.bot.get_file, file_id)))
    if not file.file_path:
        return await _no_file()
    try:
        return bytes(await api.call(file.download_as_bytearray))
    except OSError as error:  # a server in --local mode gives paths on its disk
        raise PlatformError(f"the Bot API server's file cannot be read: {error.strerror}") from None


async def _no_file() -> bytes:
    raise PlatformError("Telegram has no file for this attachment")
