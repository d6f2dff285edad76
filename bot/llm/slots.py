"""Bounds the model calls that run at the same time."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.llm.faults import Fault, ModelError

WAITING_FOR_EACH = 32
"""So many replies may wait for each slot. A further one would wait for minutes, and is refused instead."""


class Slots:
    """Replies go first, in the order of asking. Background work gets half of the slots at most, or the only one."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._most_waiting = WAITING_FOR_EACH * count
        self._background_share = asyncio.Semaphore(max(1, count // 2))
        self._replies: deque[asyncio.Future[None]] = deque()
        self._jobs: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def hold(self, *, background: bool) -> AsyncIterator[None]:
        if background:
            await self._background_share.acquire()
        elif len(self._replies) >= self._most_waiting:
            raise ModelError(Fault.BUSY, "limits.model_calls")
        try:
            await self._acquire(self._jobs if background else self._replies)
            try:
                yield
            finally:
                self._release()
        finally:
            if background:
                self._background_share.release()

    async def _acquire(self, queue: deque[asyncio.Future[None]]) -> None:
        if self._free:
            self._free -= 1
            return
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        queue.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # the slot was handed over in the same instant
                self._release()
            elif turn in queue:
                queue.remove(turn)
            raise

    def _release(self) -> None:
        while queue := self._replies or self._jobs:
            if not (turn := queue.popleft()).cancelled():
                turn.set_result(None)
                return
        self._free += 1
