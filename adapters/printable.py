"""Keeps text from steering the terminal that shows it."""

import re

DIRECTION_CONTROLS = "\u202a-\u202e\u2066-\u2069"
"""The marks that reorder a line, as ranges for a character class."""
# Also C0 and C1 controls but tab and line feed, and lone surrogates.
_UNSAFE = re.compile(f"[{DIRECTION_CONTROLS}\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub("", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.replace("\t", " ").splitlines()))
