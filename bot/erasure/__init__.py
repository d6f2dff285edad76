"""Forgetting. Every way of asking for it ends in `erase`."""

from bot.erasure.matching import Words, find_words
from bot.erasure.operation import Receipt, Selection, discard, erase, reapply, resolve, revise, wipe
from bot.erasure.scrubbing import scrub_if_owed

__all__ = [
    "Receipt",
    "Selection",
    "Words",
    "discard",
    "erase",
    "find_words",
    "reapply",
    "resolve",
    "revise",
    "scrub_if_owed",
    "wipe",
]
