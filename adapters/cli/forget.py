"""`wellkept forget`: the operator's way into the one erasure operation."""

from collections import Counter
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from typing import Any

import click

from adapters import forgetting
from adapters.cli.printing import note, print_table
from adapters.cli.wiring import with_core
from bot import audit, erasure
from bot.clock import minute
from bot.core import Core
from bot.errors import OperatorError
from bot.transfer.chats import is_private
from storage import backup, people, sessions
from storage.errors import StorageError
from storage.records import Account, Message, Session

SHOWN_MESSAGES, SHOWN_CHARS = 20, 100
_TIME = click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"])


@dataclass(frozen=True)
class Request:
    session: str | None
    space: str | None
    person: str | None
    words: str | None
    since: datetime | None
    before: datetime | None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@click.command()
@click.option("--session", type=str.strip, metavar="KEY", help="In this session.")
@click.option("--space", type=str.strip, metavar="KEY", help="In this server, group or private space.")
@click.option(
    "--person", type=str.strip, metavar="ACCOUNT", help="By this person, such as telegram:1001, on all linked accounts."
)
@click.option("--words", type=str.strip, metavar="TEXT", help="Holding these words.")
@click.option("--since", type=_TIME, metavar="TIME", help="From this time on: YYYY-MM-DD [HH:MM], in bot.timezone.")
@click.option("--before", type=_TIME, metavar="TIME", help="Before this time.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
def forget(yes: bool, **options: Any) -> None:
    """Erase the messages that meet all the given options, with the replies that repeat them and the facts and
    summaries made from them. --person alone also erases the person's name and private chats. It shows what would go,
    asks, and returns once the text has left the database's files."""
    request = Request(**options)
    if not request.given:
        raise click.UsageError("Say what to forget: --session, --space, --person, --words, --since or --before.")
    if "" in request.given.values():  # an unset shell variable must not widen the selection
        raise click.UsageError("An option's value is empty.")
    selection = with_core(partial(_preview, request), if_missing="refuse")
    if selection is None:
        click.echo("No stored message matches. Nothing was erased.")
    elif yes or click.confirm("Erase this for good?", err=True):
        with_core(partial(_erase, request, selection))
    else:
        raise click.Abort


async def _preview(request: Request, core: Core) -> erasure.Selection | None:
    selection, found = await forgetting.select(core, await _criteria(core, request))
    if not found and not selection.account_ids:
        if await backup.is_blank(core.db):  # a start with a mistyped storage.url leaves such a store
            raise OperatorError("The store is empty, so nothing was erased. Check storage.url.")
        return None
    places = {session.id: session for session in await sessions.by_ids(core.db, {m.session_id for m in found})}
    counts = Counter(places[message.session_id].key for message in found)
    print_table(counts.most_common(), ("Session", "Messages and replies"))
    if request.words:
        matching = sorted((m for m in found if m.id in selection.message_ids), key=lambda message: message.position)
        click.echo()
        print_table(_quote(core, message, places[message.session_id]) for message in matching[:SHOWN_MESSAGES])
        if len(matching) > SHOWN_MESSAGES:
            click.echo(f"and {len(matching) - SHOWN_MESSAGES:,} more")
    return selection


def _quote(core: Core, message: Message, session: Session) -> tuple[str, str, str]:
    """Other people's private chats stay closed. The terminal's are the operator's own."""
    readable = not is_private(session) or session.key.startswith("terminal:") or core.settings.console.show_private
    text = f"{message.speaker or 'Bot'}: {message.text[:SHOWN_CHARS]}" if readable else "(in a private chat)"
    return minute(message.sent_at, core.settings.zone), session.key, text


async def _criteria(core: Core, request: Request) -> forgetting.Criteria:
    if request.since and request.before and request.since >= request.before:
        raise OperatorError("--since must be earlier than --before. Swap them.")
    zone, places = core.settings.zone, await _places(core, request)
    return forgetting.Criteria(
        within=places or None,
        space=places[0].space_key if places else None,
        session=request.session,
        person=await _account(core, request.person) if request.person else None,
        words=request.words,
        since=int(request.since.replace(tzinfo=zone).timestamp()) if request.since else None,
        until=int(request.before.replace(tzinfo=zone).timestamp()) - 1 if request.before else None,
    )


async def _places(core: Core, request: Request) -> list[Session]:
    """Empty means everywhere."""
    if request.session:
        session = await sessions.find(core.db, request.session)
        if session and request.space in (None, session.space_key):
            return [session]
        where = f" in {request.space}" if session else ""
        raise OperatorError(f"There is no session {request.session}{where}. `wellkept sessions` lists them.")
    places = await sessions.in_space(core.db, request.space) if request.space else []
    if request.space and not places:
        raise OperatorError(f"There is no space {request.space}. `wellkept sessions` lists them.")
    return places


async def _account(core: Core, key: str) -> Account:
    if account := await people.find(core.db, key):
        return account
    raise OperatorError(f"There is no account {key}. Write it as telegram:USER_ID, discord:USER_ID or terminal:me.")


async def _erase(request: Request, selection: erasure.Selection, core: Core) -> None:
    receipt = await forgetting.erase(core, selection=selection)
    counts = forgetting.counts(receipt)
    target = " ".join(filter(None, (request.person, request.session or request.space))) or "everywhere"
    await audit.record(core, "cli", "forget", target, f"by {', '.join(request.given)}; {counts}")
    click.echo(f"Erased {counts}.")
    try:
        await erasure.scrub_if_owed(core)
    except StorageError as error:
        raise OperatorError(f"The text is still in the files until the bot scrubs them. {error}") from None
    note(forgetting.OUT_OF_REACH)
