"""Sending to one chat or topic. It is also the surface that a streamed answer is shown on."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from telegram import InlineKeyboardMarkup, LinkPreviewOptions, Message, MessageEntity, ReplyParameters
from telegram.constants import ChatAction

from adapters.telegram.api import UNCHANGED, UNKNOWN, Api, MovedError, RejectedError
from adapters.telegram.keys import Address
from adapters.telegram.pacing import rate_of
from adapters.telegram.parts import Part
from adapters.telegram.rendering import render
from bot.platform import File, PlatformError

T = TypeVar("T")
OnMove = Callable[[str, str], Awaitable[None]]

# For a preview Telegram fetches the address, and one that a model wrote can carry what it remembers.
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)


class Destination:
    def __init__(self, api: Api, address: Address, reply_to: int | None, on_move: OnMove) -> None:
        self._api, self._bot, self._on_move = api, api.bot, on_move
        self._reply_to = None if address.private else reply_to
        self.address = address
        self.posts = 0

    @property
    def interval_seconds(self) -> float:
        """A little slower than the limit, which leaves room for the last edit."""
        return 1.1 * rate_of(self.address.chat_id).gap_seconds

    def split(self, markdown: str) -> list[Part]:
        return render(markdown)

    async def post(self, part: Part, index: int, keyboard: InlineKeyboardMarkup | None = None) -> str:
        def request(fields: dict[str, Any]) -> Awaitable[Message]:
            return self._bot.send_message(**self._target(index), **fields, reply_markup=keyboard)

        # A later part does not follow a move: the ids of those before it name other messages in the new chat.
        send = partial(self._formatted, part, request)
        message = await (send() if index else self._following_a_move(send))
        self.posts += 1
        return str(message.message_id)

    async def edit(self, message_id: str, part: Part, keyboard: InlineKeyboardMarkup | None = None) -> None:
        try:
            await self._formatted(
                part,
                lambda fields: self._bot.edit_message_text(
                    chat_id=self.address.chat_id, message_id=int(message_id), **fields, reply_markup=keyboard
                ),
            )
        except RejectedError as error:
            if error.reason != UNCHANGED:
                raise

    async def delete(self, message_id: str) -> None:
        try:
            await self._api.call(lambda: self._bot.delete_message(self.address.chat_id, int(message_id)))
        except RejectedError as error:
            if "not found" not in error.reason:
                raise

    async def upload(self, file: File) -> None:
        await self._send(lambda: self._bot.send_document(**self._target(0), document=file.content, filename=file.name))

    async def show_typing(self) -> None:
        if (self._api.pacer is None or not self._api.pacer.congested) and self._api.typing.take():
            chat_id, topic_id = self.address
            with suppress(PlatformError):
                await self._api.once(lambda: self._bot.send_chat_action(chat_id, ChatAction.TYPING, topic_id))

    def _target(self, index: int) -> dict[str, Any]:
        target: dict[str, Any] = {"chat_id": self.address.chat_id, "message_thread_id": self.address.topic_id}
        if index == 0 and self._reply_to is not None:
            target["reply_parameters"] = ReplyParameters(self._reply_to, allow_sending_without_reply=True)
        return target

    async def _formatted(self, part: Part, request: Callable[[dict[str, Any]], Awaitable[T]]) -> T:
        """Sends the part again as plain text, if Telegram refuses it and names no other cause."""
        plain = {"text": part.text, "link_preview_options": NO_PREVIEW}
        if entities := [MessageEntity(**span._asdict()) for span in part.spans]:
            try:
                return await self._send(lambda: request({**plain, "entities": entities}))
            except RejectedError as error:
                if error.forbidden or error.reason != UNKNOWN:
                    raise
        return await self._send(lambda: request(plain))

    async def _send(self, request: Callable[[], Awaitable[T]]) -> T:
        return await self._api.call(request, paced_in=self.address.chat_id)

    async def _following_a_move(self, send: Callable[[], Awaitable[T]]) -> T:
        try:
            return await send()
        except MovedError as moved:
            old, self.address, self._reply_to = self.address, Address(moved.chat_id), None
            await self._on_move(old.space, self.address.space)
            return await send()
