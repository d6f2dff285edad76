"""Work that must keep its order, without holding up whoever asks for it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from functools import partial


class Lines:
    def __init__(self) -> None:
        self._lines: dict[Hashable, deque[asyncio.Task[None]]] = {}

    @property
    def tasks(self) -> set[asyncio.Task[None]]:
        return {task for line in self._lines.values() for task in line}

    def length(self, key: Hashable) -> int:
        return len(self._lines.get(key, ()))

    def add(self, key: Hashable, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        """Runs it in a task of its own, once the earlier work in that line has ended."""
        line = self._lines.setdefault(key, deque())
        line.append(task := asyncio.create_task(_after(line[-1] if line else None, work)))
        task.add_done_callback(partial(self._forget, key))
        return task

    def _forget(self, key: Hashable, task: asyncio.Task[None]) -> None:
        self._lines[key].remove(task)
        if not self._lines[key]:
            del self._lines[key]


async def _after(before: asyncio.Task[None] | None, work: Callable[[], Awaitable[None]]) -> None:
    if before:
        await asyncio.wait([before])
    await work()
