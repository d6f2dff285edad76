"""From facts to the messages that state them, since recall would go on finding a forgotten fact there."""

from collections.abc import Iterable, Sequence

from bot.erasure.matching import Words
from bot.memory.learning import stated_in
from storage import messages
from storage.connection import Reader
from storage.records import Fact, Message


async def statements_of(db: Reader, facts: Sequence[Fact]) -> list[Message]:
    sources = await messages.by_ids(db, [message_id for fact in facts for message_id in fact.message_ids])
    return list({message.id: message for fact in facts for message in stated_in(fact, sources)}.values())


async def statements_about(db: Reader, words: str, facts: Iterable[Fact]) -> list[Message]:
    """Of the facts that have the words in their text or their topic: "address" finds "I live at 4 Mill Lane"."""
    matches = Words(words).are_in
    return await statements_of(db, [fact for fact in facts if matches(fact.claim.text) or matches(fact.claim.topic)])
