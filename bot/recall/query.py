"""What is asked of recall, and what it gives back."""

from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

from storage.records import AccountId, Message, MessageId


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: float
    zone: ZoneInfo
    previous: str = ""
    """The asker's preceding exchange, which a follow-up such as "and when was that?" is about."""
    skip: frozenset[MessageId] = frozenset()
    """What the prompt holds already."""
    speaker: str = ""
    """Only this person's messages, by their name or a part of it."""
    since: int | None = None
    until: int | None = None
    """Only messages sent from `since` up to and including `until`."""
    around: bool = True
    """False gives only messages that match themselves, and none for its neighbour's sake."""
    asker: AccountId | None = None
    """Whom "I" and "my" mean."""


class Hit(NamedTuple):
    message: Message
    score: float
    reasons: tuple[str, ...]
    """Some of "words", "meaning", "neighbour", "speaker" and "date"."""
    terms: frozenset[str] = frozenset()
    """The question's terms, by which a passage is chosen if the message is too long to quote."""
