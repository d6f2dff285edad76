"""Commands that wait for their sender to open the private chat, since a bot cannot write to someone first."""

import secrets
import time
from collections import OrderedDict

from bot.platform import Incoming

LIFE_SECONDS = 600
MAX_HELD = 1000


class Handoffs:
    """Holds the command and never its answer, which could outlive an erasure."""

    def __init__(self) -> None:
        self._held: OrderedDict[str, tuple[float, Incoming]] = OrderedDict()

    def hold(self, command: Incoming) -> str:
        """Returns the code for a `/start` link."""
        code = secrets.token_urlsafe(12)
        self._held[code] = (time.time() + LIFE_SECONDS, command)
        self._expire()
        return code

    def take(self, code: str, user_id: str) -> Incoming | None:
        """Anyone in the group can follow the link, but it works only for the asker, and once."""
        self._expire()
        if code not in self._held or self._held[code][1].sender.id != user_id:
            return None
        return self._held.pop(code)[1]

    def drop(self, session: str) -> None:
        self._held = OrderedDict(item for item in self._held.items() if item[1][1].place.session != session)

    def _expire(self) -> None:
        while self._held and (len(self._held) > MAX_HELD or next(iter(self._held.values()))[0] < time.time()):
            self._held.popitem(last=False)
