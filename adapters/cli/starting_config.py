"""The starting config file, made from the settings' own defaults and descriptions."""

import tomlkit

from bot.settings import Settings

HEADER = """\
# wellkept's main settings. docs/configuration.md lists them all.
# Secrets go in .env beside this file: DISCORD_TOKEN, TELEGRAM_TOKEN, OPENAI_API_KEY and WELLKEPT_KEY.
"""
MAIN_KEYS = {
    "bot": ("persona", "timezone"),
    "llm": ("base_url", "model", "summary_model", "context_tokens"),
    "memory": ("strategy", "budget_tokens", "window_turns", "idle_seconds", "retention_days"),
    "embeddings": ("model",),
    "storage": ("url",),
    "limits": ("messages_per_minute",),
    "telegram": ("admins", "allow", "base_url"),
    "discord": ("admins", "allow"),
}


def starting_config() -> str:
    defaults = Settings()
    lines = [HEADER]
    for name, keys in MAIN_KEYS.items():
        section = getattr(defaults, name)
        lines.append(f"[{name}]")
        for key in keys:
            lines.append(f"# {type(section).model_fields[key].description}")
            lines.append(f"{key} = {tomlkit.item(getattr(section, key)).as_string()}")
        lines.append("")
    return "\n".join(lines)
