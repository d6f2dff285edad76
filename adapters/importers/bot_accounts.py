"""The bot's own accounts, by which an import tells its messages from people's."""

from base64 import b64decode
from contextlib import suppress

from bot.core import Core
from bot.settings import Settings
from storage import meta

_PLATFORMS = ("telegram", "discord")
_META_KEY = "bot_id:{platform}"


async def remember(core: Core) -> None:
    """For an import that is later run without the tokens."""
    async with core.db.transaction() as tx:
        for platform, bot_id in _in_tokens(core.settings).items():
            await meta.put(tx, _META_KEY.format(platform=platform), bot_id)


async def known(core: Core) -> frozenset[str]:
    """Their keys, from the tokens, else from the last time that the bot ran."""
    stored = {platform: await meta.get(core.db, _META_KEY.format(platform=platform)) for platform in _PLATFORMS}
    return frozenset(f"{name}:{bot_id}" for name, bot_id in (stored | _in_tokens(core.settings)).items() if bot_id)


def _in_tokens(settings: Settings) -> dict[str, str]:
    """A token starts with its bot's id: plain on Telegram, in base64 on Discord."""
    ids = {"telegram": settings.secret("TELEGRAM_TOKEN").partition(":")[0]}
    with suppress(ValueError):
        ids["discord"] = b64decode(settings.secret("DISCORD_TOKEN").partition(".")[0] + "==").decode()
    return {platform: bot_id for platform, bot_id in ids.items() if bot_id.isdecimal()}
