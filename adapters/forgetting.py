"""What the command line and the console share when the operator forgets something."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

from bot import erasure
from bot.core import Core
from bot.erasure.statements import statements_about
from bot.errors import OperatorError
from storage import browsing, people, sessions
from storage.records import END_OF_TIME, Account, AccountId, Message, Session

OUT_OF_REACH = (
    "Out of reach: the platform's copies, the model provider's logs, backups, and other people's own messages."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Criteria:
    """A message must meet all that are given."""

    within: Sequence[Session] | None = None
    """The sessions in which words are looked for. None means all."""
    space: str | None = None
    session: str | None = None
    person: Account | None = None
    """Stands for all their linked accounts."""
    words: str | None = None
    since: int | None = None
    until: int | None = None


async def select(core: Core, criteria: Criteria) -> tuple[erasure.Selection, list[Message]]:
    """What to erase, and the messages that this takes now. A person alone also loses their name and private chats."""
    db, words = core.db, criteria.words
    accounts = await people.accounts_of(db, criteria.person.person_id) if criteria.person else []
    since, until = max(0, criteria.since or 0), END_OF_TIME if criteria.until is None else criteria.until
    if words:
        holding = await _holding(core, words, [account.id for account in accounts], criteria.within)
        selection = erasure.Selection({message.id for message in holding if since <= message.sent_at <= until})
        return selection, await erasure.resolve(db, selection)

    wipe = partial(erasure.wipe, space=criteria.space, session=criteria.session, since=since, until=until)
    selection = erasure.Selection(spans=[wipe(account=account.key) for account in accounts] or [wipe()])
    if criteria == Criteria(person=criteria.person):
        private = [wipe(space=sessions.private_space_key(account.key)) for account in accounts]
        selection = erasure.Selection(spans=[*selection.spans, *private], account_ids=[each.id for each in accounts])
    found = await erasure.resolve(db, selection)
    # What is said after the preview was never shown, so it stays. A platform's clock may be ahead of ours.
    latest = max([int(core.clock.now()), *(message.sent_at for message in found)])
    spans = [replace(span, last_at=min(span.last_at, latest)) for span in selection.spans]
    if not (criteria.space or accounts):
        # A span without a place would also keep these days out of every chat that is imported later.
        spaces = sorted({session.space_key for session in await sessions.by_ids(db, {m.session_id for m in found})})
        spans = [replace(span, space_key=space) for span in spans for space in spaces]
    return replace(selection, spans=spans), found


async def _holding(
    core: Core, words: str, account_ids: Sequence[AccountId], within: Sequence[Session] | None
) -> list[Message]:
    session_ids = [session.id for session in (await sessions.everywhere(core.db) if within is None else within)]
    facts = [f for f in await browsing.facts_in(core.db, session_ids) if not account_ids or f.account_id in account_ids]
    said = await erasure.find_words(core.db, words, account_ids=account_ids or None, session_ids=session_ids)
    return [*said, *await statements_about(core.db, words, facts)]


async def erase(core: Core, *, selection: erasure.Selection) -> erasure.Receipt:
    """Waits for the embedder first, which finds the replies that repeat a message in other words."""
    try:
        await core.recall.start(wait=True)
    except OperatorError as error:
        log.warning("Replies that repeat the messages are found by their words alone. %s", error)
    return await erasure.erase(core, selection=selection)


def counts(receipt: erasure.Receipt) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in asdict(receipt).items())
