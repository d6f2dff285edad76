"""The windows of `/private` chats, which live in RAM only."""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from storage.records import Account, AccountId, Message, SessionId, SpaceId

MAX_MESSAGES = 100


@dataclass
class _Talk:
    until: int
    space_ids: set[SpaceId] = field(default_factory=set)
    messages: deque[Message] = field(default_factory=lambda: deque(maxlen=MAX_MESSAGES))


class Unrecorded:
    def __init__(self) -> None:
        self._talks: dict[AccountId, _Talk] = {}

    def window(self, account_id: AccountId, session_id: SessionId, now: float) -> list[Message]:
        talk = self._talks.get(account_id)
        return [m for m in talk.messages if m.session_id == session_id] if talk and now < talk.until else []

    def add(self, account: Account, messages: Iterable[Message], drew_on: Collection[SpaceId]) -> None:
        talk = self._talks.setdefault(account.id, _Talk(0))
        talk.until = account.unrecorded_until
        talk.space_ids.update(drew_on)
        talk.messages.extend(messages)

    def end(self, account_id: AccountId) -> None:
        self._talks.pop(account_id, None)

    def expire(self, now: float) -> None:
        self._talks = {account_id: talk for account_id, talk in self._talks.items() if now < talk.until}

    def spoil(self, space_ids: Collection[SpaceId]) -> None:
        """After an erasure. Any reply in a talk that drew on these spaces may be an echo."""
        self._talks = {key: talk for key, talk in self._talks.items() if talk.space_ids.isdisjoint(space_ids)}
