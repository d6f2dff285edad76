"""The forms of /forget: what each one selects, within the asker's rights. The model's tool uses them too."""

from collections.abc import Sequence

from bot.asker import Asker
from bot.erasure.matching import Words, find_words
from bot.erasure.pending import Proposal, withdraw
from bot.erasure.preview import offer
from bot.erasure.statements import statements_about, statements_of
from bot.errors import RefusedError
from bot.language import _
from bot.memory.facts import Standing
from bot.platform import Reply
from bot.recall.engine import Query
from storage import people, sessions
from storage.records import Message, MessageId

_LOOSE_MATCHES = 4


async def by_words(asker: Asker, words: str, request: Sequence[MessageId] = ()) -> Reply:
    """Clear matches are ticked, and loosely related messages are only listed. `request` is what asked for it."""
    core, chat, own = asker.core, asker.chat, await asker.account_ids()
    await withdraw(asker)
    audience = await chat.audience()
    # A person's own words are theirs to see, wherever they said them; but a group's command stays in that group.
    within = None if chat.place.private else [s.id for s in await sessions.in_space(core.db, asker.session.space_key)]
    clear = await find_words(core.db, words, account_ids=own, session_ids=within)
    if chat.place.private:  # imported chats hold other people's words too
        imported = [s.id for s in await sessions.by_ids(core.db, audience.session_ids) if s.key.startswith("import:")]
        clear += await find_words(core.db, words, session_ids=imported)
    stating = await statements_about(core.db, words, await chat.facts(audience, own))
    clear += [message for message in stating if within is None or message.session_id in within]
    found = {message.id for message in clear}.union(request)
    ticked = list(dict.fromkeys([*(m.id for m in clear if m.parent_id not in found), *request]))
    was_off_record = core.unrecorded.end_if(asker.account.id, Words(words).are_in)

    hits = await core.recall.search(Query(words, core.clock.now(), chat.zone, around=False), audience, 30)
    loose = [hit.message.id for hit in hits if hit.message.account_id in own and hit.message.id not in found]
    if not ticked and was_off_record:
        return Reply(_("You said that in private mode, so it was never stored. I have dropped that talk."))
    if not (ticked or loose):
        raise RefusedError(_("I found no message of yours with those words."))
    return await offer(asker, Proposal([*ticked, *loose[:_LOOSE_MATCHES]], ticked))


async def one_message(asker: Asker, message: Message | None) -> Reply:
    if message is None:
        raise RefusedError(_("I do not hold that message."))
    if await asker.owns(message):
        return await offer(asker, Proposal(fixed=[message.id]))
    session = await sessions.get(asker.core.db, message.session_id)
    if not await asker.is_admin(session):
        raise RefusedError(_("You can only have me forget your own messages, and my replies to them."))
    return await offer(asker, Proposal(fixed=[message.id], as_admin_of=session.id))


async def one_fact(asker: Asker, standing: Standing) -> Reply:
    wordings = standing.wordings
    stating = [message.id for message in await statements_of(asker.core.db, wordings)]
    return await offer(asker, Proposal(stating, list(stating), fact_ids=[fact.id for fact in wordings]))


async def here(asker: Asker) -> Reply:
    session = asker.session
    span = {"space": session.space_key, "session": session.key}
    if not session.owner_id:
        span["account"] = asker.account.key
    return await offer(asker, Proposal(spans=[span]), _("This covers your part of this conversation."))


async def everything(asker: Asker) -> Reply:
    accounts = await people.accounts_of(asker.core.db, asker.account.person_id)
    spans = [{"account": account.key} for account in accounts]
    spans += [{"space": sessions.private_space_key(account.key)} for account in accounts]
    scope = _("This covers all that you have said to me, in every chat and on all your linked accounts.")
    return await offer(asker, Proposal(spans=spans, account_ids=[account.id for account in accounts]), scope)
