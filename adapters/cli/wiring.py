"""What a command starts from: the settings in force, and an open core."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

import click

from adapters import logs
from bot.core import Core, open_core
from bot.errors import OperatorError
from bot.settings import Settings, load_settings
from storage import backup, migrations
from storage.connection import Database
from storage.opening import connect

T = TypeVar("T")

log = logging.getLogger(__name__)


def given_config() -> Path | None:
    """The value of `--config`."""
    path: Path | None = click.get_current_context().find_root().params["config"]
    return path


def current_settings() -> Settings:
    """Loads the settings, and sets up the log as they say. Raises OperatorError."""
    settings = load_settings(given_config())
    logs.configure(settings.log.level, settings.log.format)
    return settings


@asynccontextmanager
async def existing_store(settings: Settings) -> AsyncIterator[Database | None]:
    """The store as it is, without its key. None if there is none yet: nothing is created or migrated."""
    url = settings.database_url
    if "://" not in url and not os.path.lexists(url):  # noqa: ASYNC240
        yield None
        return
    db = await connect(url)
    try:
        yield db if await migrations.version(db) else None
    finally:
        await db.close()


def with_core(work: Callable[[Core], Awaitable[T]], *, create: bool = True) -> T:
    """Runs `work` on an open core, which has no background jobs and whose embedder is not started.

    Without `create`, a missing store is an error: a mistyped storage.url must not pass for an empty memory.
    """

    async def run(settings: Settings) -> T:
        if not create:
            async with backup.existing(settings.database_url):
                pass
        async with open_core(settings) as core:
            return await work(core)

    return asyncio.run(run(current_settings()))


async def require_model(core: Core) -> None:
    """Raises OperatorError unless the chat model or its fall-back can be reached."""
    try:
        await core.models.chat(None).check()
    except OperatorError as error:
        if core.models.fallback is None:
            raise
        try:
            await core.models.fallback.check()
        except OperatorError:
            raise error from None
        log.warning("%s The fall-back model answers meanwhile.", error)
