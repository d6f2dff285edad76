"""Packs recalled messages into a budget, and writes them as a block: a line for each day, then who said what."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from zoneinfo import ZoneInfo

from bot.clock import day
from bot.memory.quoting import Speakers, block, quote
from bot.recall import terms
from bot.recall.query import Hit

TAG = "recalled"
MIN_PASSAGE_TOKENS = 12
_MISSES = 12
"""Packing ends once this many hits did not fit."""
_PIECE = re.compile(r".{1,200}?(?:[.!?]\s+|[。！？；\n]\s*|\Z)|.{1,120}\s|.{1,60}", re.DOTALL)

Count = Callable[[str], int]


def pack(
    hits: Sequence[Hit], budget_tokens: int, count: Count, zone: ZoneInfo, speakers: Speakers
) -> tuple[str, list[Hit]]:
    """The block, and the hits that it holds, in time order. `hits` come best first."""
    room = budget_tokens - count(block(TAG, []))
    chosen: list[tuple[Hit, str]] = []
    days: set[str] = set()
    misses = 0
    for hit in hits:
        date = day(hit.message.sent_at, zone)
        heading = 0 if date in days else count(f"{date}\n")
        line = _line(hit, speakers)
        cost = count(f"{line}\n")
        # Half of the budget at most, so that one long text does not crowd out the rest.
        if cost > budget_tokens // 2 and (cost > room - heading or chosen):
            share = room if len(hits) == 1 else min(room, budget_tokens // 2 + heading)
            if shorter := _passage(hit, share - heading, count, speakers):
                line, cost = shorter, count(f"{shorter}\n")
        if heading + cost <= room:
            room -= heading + cost
            days.add(date)
            chosen.append((hit, line))
        elif (misses := misses + 1) == _MISSES:
            break
    # Text counted in pieces and as a whole can differ.
    while chosen:
        ordered = sorted(chosen, key=lambda entry: (entry[0].message.position, entry[0].message.id))
        if count(text := _render(ordered, zone)) <= budget_tokens:
            return text, [hit for hit, _ in ordered]
        chosen.pop()
    return "", []


def _render(entries: Sequence[tuple[Hit, str]], zone: ZoneInfo) -> str:
    """A date's line has no colon and no indent, so no message can pass for one."""
    lines = []
    for date, group in groupby(entries, lambda entry: day(entry[0].message.sent_at, zone)):
        lines += [date, *(line for _, line in group)]
    return block(TAG, lines)


def _line(hit: Hit, speakers: Speakers) -> str:
    return f"{speakers.of(hit.message)}: {quote(hit.message.text)}"


def _passage(hit: Hit, room: int, count: Count, speakers: Speakers) -> str:
    """The line for the part of the message around its best sentence. Empty if there is no room for one."""
    if room < MIN_PASSAGE_TOKENS:
        return ""
    pieces = _PIECE.findall(hit.message.text)
    held = [hit.terms.intersection(terms.words(piece)) for piece in pieces]
    spread = {term: sum(term in found for found in held) for term in hit.terms}
    first = last = max(range(len(pieces)), key=lambda n: sum(1 / spread[term] for term in held[n]))

    def line(start: int, end: int, cut: slice = slice(None)) -> str:
        text = "".join(pieces[start : end + 1])[cut].strip()
        text = f"{'…' if start or cut.start else ''}{text}{'…' if end < len(pieces) - 1 or cut.stop else ''}"
        return _line(replace(hit, message=replace(hit.message, text=text)), speakers)

    def fits(text: str) -> bool:
        return count(f"{text}\n") <= room

    if not fits(line(first, last)):
        cuts = (line(first, last, slice(length)) for length in range(len(pieces[first]), 0, -8))
        return next(filter(fits, cuts), "")
    while True:
        wider = [(first, last + 1)] * (last + 1 < len(pieces)) + [(first - 1, last)] * (first > 0)
        if (last - first) % 2:
            wider.reverse()
        if (span := next((span for span in wider if fits(line(*span))), None)) is None:
            return line(first, last)
        first, last = span
