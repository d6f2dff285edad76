"""`wellkept context`: the prompt that a message would get, without sending it."""

import click

from adapters.cli.common import print_json, with_core
from adapters.terminal.lines import read_lines
from bot.core import Core
from bot.errors import OperatorError
from bot.memory.prompt import inspect
from bot.strategies import STRATEGIES
from storage import sessions


@click.command()
@click.argument("key", metavar="SESSION")
def context(key: str) -> None:
    """For each line of standard input, print one line {"messages": [...]}: the request's messages if that line were
    sent in SESSION now. Stores nothing and calls no chat model."""

    async def show(core: Core) -> None:
        session = await sessions.find(core.db, key.strip())
        if session is None:
            raise OperatorError(f"There is no session {key}. `wellkept sessions` lists them.")
        if STRATEGIES[session.options.strategy or core.settings.memory.strategy].recall:
            await core.recall.start(wait=True)
        async for line in read_lines():
            print_json({"messages": (await inspect(core, session, line)).messages})

    with_core(show)
