"""Keeps tiktoken from downloading its vocabulary, in this process and in those that it starts."""

import os
from pathlib import Path

FILE_NAME = "fb374d419588a4632f3f557e76b4b70aebbca790"


def is_at_hand():
    return Path(os.environ.get("TIKTOKEN_CACHE_DIR", ""), FILE_NAME).is_file()


def unreadable_cache(folder):
    """A value for TIKTOKEN_CACHE_DIR with which loading fails at once, so that the bot estimates."""
    (folder / FILE_NAME).mkdir(parents=True, exist_ok=True)
    return str(folder)
