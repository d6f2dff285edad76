"""What would be forgotten, shown before it is. A preview is read afresh each time it is shown."""

from collections.abc import Sequence

from bot import audit
from bot.asker import Asker
from bot.clock import day
from bot.erasure import pending
from bot.erasure.operation import Receipt, erase, resolve
from bot.erasure.pending import Proposal
from bot.errors import RefusedError
from bot.language import _, ngettext
from bot.phrases import excerpt, listed, speaker
from bot.platform import Button, Reply
from storage import facts, messages, sessions

PAGE = 8


async def offer(asker: Asker, proposal: Proposal, scope: str = "") -> Reply:
    """Replaces the asker's earlier preview. `scope` is a sentence on what a wipe covers."""
    preview_id = await pending.put(asker, proposal)
    return await _show(asker, preview_id, proposal, page=0, scope=scope, replaces=False)


async def pick(asker: Asker, preview_id: int | None, numbers: Sequence[int], page: int | None) -> Reply:
    """Ticks or unticks choices, which are numbered from 1."""
    preview_id, proposal = await pending.get(asker, preview_id)
    if not all(0 < number <= len(proposal.choices) for number in numbers):
        raise RefusedError(_("The preview has no message with that number."))
    proposal.ticked = list(set(proposal.ticked) ^ {proposal.choices[number - 1] for number in numbers})
    await pending.update(asker, preview_id, proposal)
    if page is None:
        page = (numbers[0] - 1) // PAGE if numbers else 0
    return await _show(asker, preview_id, proposal, page=page, scope="", replaces=True)


async def confirm(asker: Asker, preview_id: int | None) -> Reply:
    core = asker.core
    preview_id, proposal = await pending.get(asker, preview_id)
    if proposal.choices and not (proposal.ticked or proposal.fact_ids):
        raise RefusedError(_("Nothing is selected. Pick the messages to forget first."))
    managed = await sessions.get(core.db, proposal.as_admin_of) if proposal.as_admin_of else None
    if managed and not await asker.is_admin(managed):
        raise RefusedError(_("Only an admin of that chat can confirm this."))
    receipt = await erase(core, selection=proposal.selection())
    core.unrecorded.end(asker.account.id)
    await pending.withdraw(asker)
    if managed:
        await audit.record(core, asker.account.key, "forget", managed.key, f"{receipt.messages} messages")
    return Reply(_receipt(receipt), replaces=True)


async def cancel(asker: Asker, preview_id: int | None) -> Reply:
    await pending.get(asker, preview_id)
    await pending.withdraw(asker)
    return Reply(_("Cancelled. Nothing was forgotten."), replaces=True)


async def _show(asker: Asker, preview_id: int, proposal: Proposal, *, page: int, scope: str, replaces: bool) -> Reply:
    db = asker.core.db
    lines = [scope] if scope else []
    buttons: list[Button] = []
    if doomed := await facts.by_ids(db, proposal.fact_ids):
        lines.append(_("This fact will be deleted: {fact}").format(fact=excerpt(doomed[-1].claim.text)))
    if proposal.choices:
        page = min(max(page, 0), (len(proposal.choices) - 1) // PAGE)
        lines += await _choices(asker, preview_id, proposal, page, buttons)
    going = await resolve(db, proposal.selection())
    bots = sum(message.account_id is None for message in going)
    if going:
        counts = _counts(Receipt(len(going) - bots, bots))
        lines.append(_("I would forget {counts}, and any echoes, facts and summaries.").format(counts=counts))
    elif not proposal.choices:
        lines.append(_("I hold no messages there."))
    lines.append(_("This cannot be undone. Send /confirm to go ahead, or /cancel."))
    buttons += [Button(_("Forget"), f"/confirm {preview_id}"), Button(_("Cancel"), f"/cancel {preview_id}")]
    return Reply("\n".join(lines), tuple(buttons), private=bool(proposal.choices or doomed), replaces=replaces)


async def _choices(asker: Asker, preview_id: int, proposal: Proposal, page: int, buttons: list[Button]) -> list[str]:
    first = page * PAGE
    shown = proposal.choices[first : first + PAGE]
    stored = {message.id: message for message in await messages.by_ids(asker.core.db, shown)}
    elsewhere = {message.session_id for message in stored.values()} - {asker.session.id}
    titles = {session.id: session.title for session in await sessions.by_ids(asker.core.db, elsewhere)}
    lines = [_("Ticked messages will be forgotten. To change one, press its number or send /pick NUMBER.")]
    for number, message_id in enumerate(shown, first + 1):
        if message := stored.get(message_id):
            box = "☑" if message_id in proposal.ticked else "☐"
            where = f" ({excerpt(title, chars=40)})" if (title := titles.get(message.session_id)) else ""
            said = f"{day(message.sent_at, asker.chat.zone)} {speaker(message)}{where}: {excerpt(message.text)}"
            lines.append(f"{box} {number}. {said}")
            buttons.append(Button(f"{box} {number}", f"/pick {number} #{preview_id}"))
    if page:
        buttons.append(Button(_("Previous"), f"/pick page {page} #{preview_id}"))
    if (more := len(proposal.choices) - first - PAGE) > 0:
        lines.append(ngettext("…and {count} more on the next page.", "…and {count} more on the next pages.", more))
        buttons.append(Button(_("Next"), f"/pick page {page + 2} #{preview_id}"))
    return lines


def _counts(receipt: Receipt) -> str:
    counted = (
        (receipt.messages, ngettext("{count} message", "{count} messages", receipt.messages)),
        (receipt.replies, ngettext("{count} reply of mine", "{count} replies of mine", receipt.replies)),
        (receipt.facts, ngettext("{count} fact", "{count} facts", receipt.facts)),
        (receipt.summaries, ngettext("{count} summary", "{count} summaries", receipt.summaries)),
        (receipt.reminders, ngettext("{count} reminder", "{count} reminders", receipt.reminders)),
    )
    return listed(text for count, text in counted if count)


def _receipt(receipt: Receipt) -> str:
    counts = _counts(receipt)
    lines = [_("Forgotten: {counts}.").format(counts=counts) if counts else _("Done. There were no messages left.")]
    if receipt.summaries:
        lines.append(_("Summaries are written again from what remains."))
    lines.append(
        _(
            "I cannot reach the platform's own copy of the chat, the model provider's logs, the operator's backups, "
            "or what other people wrote in their own messages."
        )
    )
    return "\n".join(lines)
