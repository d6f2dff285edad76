"""Finds the messages that clearly hold some words. Unlike recall it ranks nothing and misses nothing."""

import asyncio
import re
from collections.abc import Callable, Collection

from bot.recall import terms
from storage import erasure
from storage.connection import Reader
from storage.records import AccountId, Message, MessageId, SessionId

_PAGE = 2000
_UNSPACED = "\u0e00-\u19ff\u2e80-\ud7ff"
_WORD_CHARACTER = rf"[^\W_{_UNSPACED}]"


def matcher(words: str) -> Callable[[str], bool]:
    """A text matches if it holds the phrase itself, or all of its content words in any form."""
    phrase = r"\s+".join(map(re.escape, terms.fold(words).split()))
    before = f"(?<!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, words.strip()) else ""
    after = f"(?!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, words.strip()[-1:]) else ""
    literal, wanted = re.compile(before + phrase + after), set(terms.words(words))

    def matches(text: str) -> bool:
        return bool(phrase and literal.search(terms.fold(text))) or bool(wanted and wanted <= set(terms.words(text)))

    return matches


async def find_words(
    db: Reader,
    words: str,
    *,
    account_ids: Collection[AccountId] | None = None,
    session_ids: Collection[SessionId] | None = None,
) -> list[Message]:
    """Among these accounts' messages and the replies to them, in these sessions. None means any."""
    matches, found, after = matcher(words), [], MessageId(0)
    while page := await erasure.page(db, account_ids, session_ids, after, _PAGE):
        found += await asyncio.to_thread(lambda: [message for message in page if matches(message.text)])
        after = page[-1].id
    return sorted(found, key=lambda message: message.position)
