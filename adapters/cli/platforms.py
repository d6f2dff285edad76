"""The platforms that have a token. A platform's library is imported only when it is used."""

from collections.abc import Coroutine
from typing import Any

from adapters.findings import Finding
from bot.gateway import Gateway
from bot.settings import Settings

TOKEN_VARIABLES = {"telegram": "TELEGRAM_TOKEN", "discord": "DISCORD_TOKEN"}


def tokens(settings: Settings) -> dict[str, str]:
    return {name: token for name, variable in TOKEN_VARIABLES.items() if (token := settings.secret(variable))}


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
