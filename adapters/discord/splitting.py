"""Cuts styled text into messages, at the most natural place that fits."""

from collections.abc import Iterable
from itertools import groupby

from adapters.breaks import natural_end
from adapters.discord.markup import Span, Style, with_urls, write

MESSAGE_UNITS = 2000
"""Counted in UTF-16 units, the strictest reading of Discord's 2,000 characters."""


def split_plain(text: str) -> list[str]:
    """Messages that show `text` exactly as it is."""
    return split(with_urls(text, Style()))


def split(spans: Iterable[Span]) -> list[str]:
    rest, messages = _merged(spans), []
    while rest:
        head, rest = _cut(rest, _end_of_message(_cut(rest, MESSAGE_UNITS + 1)[0]))
        if "".join(span.text for span in head).strip():
            messages.append(write(head))
    return messages


def _end_of_message(spans: list[Span]) -> int:
    text = "".join(span.text for span in spans)
    end = len(text)
    while (units := max(_units(write(_cut(spans, end)[0])), end)) > MESSAGE_UNITS:
        end = natural_end(text, max(end * MESSAGE_UNITS // units, 1))
    return end


def _units(message: str) -> int:
    return len(message.encode("utf-16-le", "surrogatepass")) // 2


def _cut(spans: list[Span], length: int) -> tuple[list[Span], list[Span]]:
    """The first `length` characters, and the rest. An address is never cut: it ends the first half."""
    for index, span in enumerate(spans):
        if length == 0:
            return spans[:index], spans[index:]
        if length < len(span.text) and span.style.kind != "url":
            first, second = span.text[:length], span.text[length:]
            if span.style.kind == "block":
                first = first.removesuffix("\n")  # the closing fence brings its own
            return [*spans[:index], Span(first, span.style)], [Span(second, span.style), *spans[index + 1 :]]
        length = max(length - len(span.text), 0)
    return spans, []


def _merged(spans: Iterable[Span]) -> list[Span]:
    runs = groupby((span for span in spans if span.text), key=lambda span: span.style)
    merged: list[Span] = []
    for style, run in runs:
        merged += run if style.kind == "url" else [Span("".join(span.text for span in run), style)]
    return merged
