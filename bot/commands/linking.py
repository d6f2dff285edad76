"""Commands that join a person's accounts, so that their private memory follows them."""

from bot import codes
from bot.commands.command import Argument, Call, Command
from bot.erasure import preview
from bot.errors import RefusedError
from bot.language import N_, _
from bot.phrases import listed
from bot.platform import Reply
from storage import people


async def link(call: Call) -> Reply:
    core, account = call.core, call.asker.account
    if not call.chat.place.private:
        if call.argument:  # the whole group has seen it
            async with core.db.transaction() as tx:
                await codes.redeem(tx, core, codes.LINK, call.argument)
        raise RefusedError(_("Send /link to me in a private chat. A code that was sent here no longer works."))
    if not call.argument:
        code = await codes.issue(core, codes.LINK, account.id, codes.LINK_MINUTES)
        text = _(
            "Within {minutes} minutes, send me this in private from your other account:\n/link {code}\n"
            "Whoever sends it shares all your private memory. Give it to no one, and never send another person's code."
        )
        return Reply(text.format(minutes=codes.LINK_MINUTES, code=code), private=True)
    async with core.db.transaction() as tx:
        _valid, issuer_id = await codes.redeem(tx, core, codes.LINK, call.argument)
        issuer, joiner = await people.get(tx, issuer_id) if issuer_id else None, await people.get(tx, account.id)
        if issuer is None:
            raise RefusedError(_("That code is wrong, used or expired."))
        if issuer.person_id == joiner.person_id:
            raise RefusedError(_("Send the code from an account that is not linked yet."))
        await people.link(tx, issuer, joiner)
    linked = listed(each.key for each in await people.accounts_of(core.db, issuer.person_id))
    return Reply(
        _("Linked: {accounts}. They now share their private memory. /unlink undoes that.").format(accounts=linked)
    )


async def unlink(call: Call) -> Reply:
    core, asker = call.core, call.asker
    await preview.withdraw(asker)
    async with core.db.transaction() as tx:
        linked = await people.accounts_of(tx, asker.account.person_id)
        if len(linked) < 2:
            raise RefusedError(_("This account is not linked to another."))
        await people.unlink(tx, asker.account)
    for account in linked:
        core.unrecorded.end(account.id)
    return Reply(_("Unlinked. Each account keeps what was said in its own chats."))


COMMANDS = (
    Command(
        "link",
        N_("Join your accounts, so that your private memory follows you"),
        link,
        argument=Argument("code", N_("the code that your other account got")),
    ),
    Command("unlink", N_("Unlink this account from your others"), unlink),
)
