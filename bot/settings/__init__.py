"""The operator's settings: their schema, and how they are read."""

from bot.settings.loading import load_settings
from bot.settings.schema import Endpoint, Settings

__all__ = ["Endpoint", "Settings", "load_settings"]
