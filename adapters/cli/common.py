"""What the commands share: the settings in force, an open core, and ways to print."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import click
from rich.cells import cell_len
from rich.console import Console
from rich.progress import Progress

from adapters import logs
from adapters.printable import one_line
from bot.core import Core, open_core
from bot.errors import OperatorError
from bot.settings import Settings, load_settings
from storage import backup

T = TypeVar("T")

log = logging.getLogger(__name__)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def given_config() -> Path | None:
    """The value of `--config`."""
    path: Path | None = click.get_current_context().find_root().params["config"]
    return path


def current_settings() -> Settings:
    """Loads the settings, and sets up the log as they say. Raises OperatorError."""
    settings = load_settings(given_config())
    logs.configure(settings.log.level, settings.log.format)
    return settings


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


def note(text: str) -> None:
    """Progress and advice go to standard error, so that a script reads only results."""
    click.echo(text, err=True)


def print_json(value: object) -> None:
    """One line. Escaping all but ASCII keeps control characters and Unicode's line breaks out of it."""
    click.echo(json.dumps(value))


def print_table(rows: Iterable[Sequence[object]], headings: Sequence[str] = ()) -> None:
    """Aligned columns, one line a row, with whole numbers to the right."""
    table = [row for row in (headings, *rows) if row]
    texts = [[f"{cell:,}" if isinstance(cell, int) else one_line(str(cell)) for cell in row] for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    numeric = [any(isinstance(cell, int) for cell in column) for column in zip(*table, strict=True)]
    for row in texts:
        cells = []
        for text, width, right in zip(row, widths, numeric, strict=True):
            padding = " " * (width - cell_len(text))
            cells.append(padding + text if right else text + padding)
        click.echo("  ".join(cells).rstrip())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
