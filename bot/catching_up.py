"""For an adapter that reads a platform's history, since the platform does not deliver what the bot missed."""

from bot import codes
from bot.chat import Chat
from bot.clock import DAY_SECONDS
from bot.commands.dispatch import parse
from bot.commands.table import COMMANDS
from bot.core import Core
from bot.intake import account_key
from bot.platform import Incoming, Place
from storage import catching_up, people, sessions


async def last_seen(core: Core, platform_name: str) -> dict[Place, int]:
    """The chats that the bot knows, each with the time of its latest message."""
    return {Place(session, space): at for session, space, at in await catching_up.last_seen(core.db, platform_name)}


async def is_forgotten(core: Core, incoming: Incoming) -> bool:
    """Whether a wipe or a retention covers it. History still has such a message, and must not bring it back."""
    db, sender = core.db, account_key(incoming)
    session = await sessions.find(db, incoming.place.session)
    if session is None:
        return False
    days = Chat(core, session, await people.find(db, sender)).retention_days
    if days and incoming.sent_at < core.clock.now() - days * DAY_SECONDS:
        return True
    return await catching_up.was_wiped(db, session.space_key, session.key, sender, incoming.sent_at)


def is_stale_command(incoming: Incoming) -> bool:
    """Missed commands are read one chat at a time, not in the order of sending, so only those that protect may run."""
    command, argument = parse(COMMANDS, incoming)
    if command is None or codes.is_shown(command.name, incoming.place):
        return False  # a shown code has to be spent
    return not command.shields or argument.lower() == "off"
