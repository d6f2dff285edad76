"""Cuts formatted text into parts that each fit one message."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from telegramify_markdown import utf16_len

from adapters.breaks import natural_end

MAX_UNITS = 4096
MAX_SPANS = 100  # Telegram drops a message's further entities without a word


class Span(NamedTuple):
    """A Telegram entity. It counts in UTF-16 units."""

    type: str
    offset: int
    length: int
    url: str | None = None
    language: str | None = None


@dataclass(frozen=True, slots=True)
class Part:
    text: str
    spans: tuple[Span, ...] = ()

    def __str__(self) -> str:
        return self.text


def split(text: str, spans: Sequence[Span] = ()) -> list[Part]:
    """A cut depends only on the text before it, so finished parts stay as they are while an answer grows."""
    text = text.encode(errors="replace").decode()  # half a surrogate pair cannot be sent
    spans = sorted(spans, key=lambda span: (span.offset, -span.length))
    parts, start, offset = [], 0, 0
    while start < len(text):
        later = (span.offset - offset for span in spans[MAX_SPANS:] if span.offset > offset)
        room = min(MAX_UNITS, next(later, MAX_UNITS))
        window = text[start : start + room].encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore")
        following = text[start + len(window) : start + len(window) + 1]
        piece = window[: natural_end(window + following, len(window))] if following else window
        # Telegram trims a message, and refuses an edit that changes only what it trims.
        if shown := piece.lstrip("\n").rstrip():
            first = offset + len(piece) - len(piece.lstrip("\n"))
            parts.append(Part(shown, tuple(_clipped(spans, first, first + utf16_len(shown)))))
        start, offset = start + len(piece), offset + utf16_len(piece)
        spans = [span for span in spans if span.offset + span.length > offset]
    return parts


def _clipped(spans: Sequence[Span], first: int, end: int) -> Iterator[Span]:
    for span in spans:
        low, high = max(span.offset, first), min(span.offset + span.length, end)
        if low < high:
            yield span._replace(offset=low - first, length=high - low)
