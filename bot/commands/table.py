"""Every command, in the order of the menus."""

from bot.commands import (
    admin_memory,
    admin_settings,
    chatting,
    facts,
    figures,
    forgetting,
    linking,
    operating,
    preferences,
    privacy,
    recalling,
    reminding,
)
from bot.commands.command import Command
from bot.language import N_

GROUPS = {"admin": N_("Manage this chat's memory, or the bot")}

COMMANDS: tuple[Command, ...] = (
    *chatting.COMMANDS,
    *recalling.COMMANDS,
    *facts.COMMANDS,
    *forgetting.COMMANDS,
    *privacy.COMMANDS,
    *linking.COMMANDS,
    *reminding.COMMANDS,
    *preferences.COMMANDS,
    *figures.COMMANDS,
    *admin_settings.COMMANDS,
    *admin_memory.COMMANDS,
    *operating.COMMANDS,
)
