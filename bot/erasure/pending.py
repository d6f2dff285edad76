"""An erasure that waits for its asker's confirmation. It is stored as ids, and each account has at most one."""

from dataclasses import asdict, dataclass, field
from typing import Any

from bot.asker import Asker
from bot.erasure.operation import Selection, wipe
from bot.errors import RefusedError
from bot.language import _
from storage import listings
from storage.records import AccountId, FactId, MessageId, SessionId

MINUTES = 15
_KIND = "preview"


@dataclass(slots=True)
class Proposal:
    choices: list[MessageId] = field(default_factory=list)
    """The messages that are listed, to be ticked or not."""
    ticked: list[MessageId] = field(default_factory=list)
    fixed: list[MessageId] = field(default_factory=list)
    spans: list[dict[str, Any]] = field(default_factory=list)
    """Arguments for `wipe`."""
    fact_ids: list[FactId] = field(default_factory=list)
    account_ids: list[AccountId] = field(default_factory=list)
    as_admin_of: SessionId | None = None

    def selection(self) -> Selection:
        spans = [wipe(**span) for span in self.spans]
        return Selection({*self.ticked, *self.fixed}, spans, self.fact_ids, self.account_ids)


async def put(asker: Asker, proposal: Proposal) -> int:
    async with asker.core.db.transaction() as tx:
        expires_at = int(asker.core.clock.now()) + MINUTES * 60
        return await listings.put(tx, asker.account.id, _KIND, asdict(proposal), expires_at)


async def update(asker: Asker, preview_id: int, proposal: Proposal) -> None:
    async with asker.core.db.transaction() as tx:
        await listings.update(tx, preview_id, asdict(proposal))


async def withdraw(asker: Asker) -> None:
    """So that /confirm never takes a preview that a later request has made stale."""
    account_ids = await asker.account_ids()
    async with asker.core.db.transaction() as tx:
        for account_id in account_ids:
            await listings.discard(tx, account_id, _KIND)


async def get(asker: Asker, preview_id: int | None) -> tuple[int, Proposal]:
    found = await listings.current(asker.core.db, asker.account.id, _KIND, asker.core.clock.now())
    if found is None or preview_id not in (None, found[0]):
        raise RefusedError(_("You have no such preview: it has expired, or it is someone else's. Start with /forget."))
    return found[0], Proposal(**found[1])
