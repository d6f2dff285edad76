"""Buttons that carry their own action, so that they work for ever and cost no memory."""

import re
from collections.abc import Sequence
from typing import Any, Self

import discord

from bot.platform import MAX_BUTTONS, Button

LABEL_CHARS = 80
ROW_BUTTONS = 5


class ActionButton(discord.ui.DynamicItem[discord.ui.Button[discord.ui.View]], template=r"(?s)wk:\d+:(?P<action>.+)"):
    """A press becomes the client's `press` event."""

    def __init__(self, button: Button, position: int = 0, row: int | None = None) -> None:
        # Discord refuses two buttons with one id, hence the position.
        custom_id = f"wk:{position}:{button.action}"
        super().__init__(discord.ui.Button(label=shortened(button.label, LABEL_CHARS), custom_id=custom_id), row=row)
        self._action = button.action

    @classmethod
    async def from_custom_id(
        cls, interaction: discord.Interaction, item: discord.ui.Item[Any], match: re.Match[str], /
    ) -> Self:
        return cls(Button("", match["action"]))

    async def callback(self, interaction: discord.Interaction) -> None:
        interaction.client.dispatch("press", interaction, self._action)


def view_of(buttons: Sequence[Button]) -> discord.ui.View:
    view = discord.ui.View(timeout=None)
    place = 0
    for position, button in enumerate(buttons):
        place += -place % ROW_BUTTONS if button.alone else 0
        if place < MAX_BUTTONS:
            view.add_item(ActionButton(button, position, place // ROW_BUTTONS))
        place += ROW_BUTTONS if button.alone else 1
    view.stop()  # the library holds on to a running view, and its labels can quote a message
    return view


def shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars - 1] + "…"
