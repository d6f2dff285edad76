"""Keeps text from steering the terminal that shows it."""

import re

# C0 and C1 controls but tab and line feed, the marks that reorder a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub("", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.replace("\t", " ").splitlines()))
