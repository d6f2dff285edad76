"""The table of platforms: each one's token, adapter and checks. Its library is imported only when it is used."""

from base64 import b64decode
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from adapters.findings import Finding
from bot.gateway import Gateway
from bot.settings import Settings


@dataclass(frozen=True, slots=True)
class Token:
    variable: str
    issuer: str
    bot_id: Callable[[str], str]
    """Reads the id that a token starts with. Raises ValueError."""


TOKENS = {
    "telegram": Token("TELEGRAM_TOKEN", "@BotFather", lambda token: token.partition(":")[0]),
    "discord": Token(
        "DISCORD_TOKEN", "the Developer Portal", lambda token: b64decode(token.partition(".")[0] + "==").decode()
    ),
}


def tokens(settings: Settings) -> dict[str, str]:
    return {name: value for name, token in TOKENS.items() if (value := settings.secret(token.variable))}


def connect(name: str, gateway: Gateway, token: str) -> Coroutine[Any, Any, None]:
    """Serves the platform until it is cancelled. Raises OperatorError."""
    if name == "telegram":
        from adapters.telegram.adapter import TelegramAdapter

        return TelegramAdapter(gateway, token).run()
    from adapters.discord import DiscordAdapter

    return DiscordAdapter(gateway, token).run()


async def check(name: str, settings: Settings, token: str) -> list[Finding]:
    if name == "telegram":
        from adapters.telegram import checks as telegram_checks

        return await telegram_checks.check(settings, token)
    from adapters.discord import checks as discord_checks

    return await discord_checks.check(settings, token)
