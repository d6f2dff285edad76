"""Reads text as people save it: UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""

import json


def detect_encoding(start: bytes) -> str:
    """The encoding of a file, from its first four bytes."""
    return json.detect_encoding(start[:4])


def decode(content: bytes) -> str:
    """Returns the text with `\\n` as its line end. Raises UnicodeDecodeError."""
    return content.decode(detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")
