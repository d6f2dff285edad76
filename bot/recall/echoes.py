"""For erasure: what marks a reply as an echo of a forgotten message, in its words or in its meaning."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from bot.recall import terms
from bot.recall.embedder import Embedder, Vectors
from bot.recall.index import BOT, Index, among
from storage import index_rows, messages
from storage.connection import Reader
from storage.records import Message, MessageId

RARE_COUNT = 2
RARE_SHARE = 0.002
"""A term is rare if it is in at most this many of people's other messages, or in at most this share of them."""
SAME_MEANING = 0.4
"""On the low side: a reply that is erased needlessly costs less than an echo that stays."""
MAX_COMPARED = 2000
MAX_EMBEDDED = 128
"""On each side, the newest are compared, and the newest of those that have no vector yet are embedded."""
_TERMS_AT_ONCE = 256


def rare_terms(erased: Sequence[Message], index: Index) -> set[int]:
    found = {term for message in erased for term in _telling_terms(message.text)}
    hashes = [terms.hash_of(term) for term in found]
    others = (index["account"] != BOT) & ~among(index["id"], [message.id for message in erased])
    most = max(RARE_COUNT, RARE_SHARE * int(others.sum()))
    uses = np.zeros(len(hashes), np.int64)
    for start in range(0, len(hashes), _TERMS_AT_ONCE):
        places, slots = index.postings.of(hashes[start : start + _TERMS_AT_ONCE])
        np.add.at(uses, start + places[others[slots]], 1)
    return set(compress(hashes, uses <= most))


def _telling_terms(text: str) -> list[str]:
    """A lone Chinese character is part of too many words to tell, unless the message has nothing longer."""
    found = terms.words(text)
    return [term for term in found if not terms.is_character(term)] or found


async def same_meaning(
    db: Reader, embedder: Embedder, erased: Sequence[Message], candidates: Sequence[MessageId]
) -> set[MessageId]:
    originals = await _vectors(db, embedder, sorted(erased, key=lambda message: message.id)[-MAX_COMPARED:])
    replies = await _vectors(db, embedder, await messages.by_ids(db, sorted(candidates)[-MAX_COMPARED:]))
    if not originals or not replies:
        return set()
    table = np.stack(list(originals.values()))
    return {reply for reply, vector in replies.items() if embedder.closeness(table, vector).max() >= SAME_MEANING}


async def _vectors(db: Reader, embedder: Embedder, wanted: Sequence[Message]) -> dict[MessageId, Vectors]:
    stored = await index_rows.vectors(db, [message.id for message in wanted], embedder.name)
    vectors = {message_id: np.frombuffer(blob, np.int8) for message_id, blob in stored.items()}
    missing = [message for message in wanted if message.id not in vectors][-MAX_EMBEDDED:]
    # Even with none missing, this shows the model's vector length and what it can read.
    made = await embedder.embed([message.text for message in missing] or [""], urgent=True)
    vectors.update(zip((message.id for message in missing), made, strict=False))
    readable = (message.id for message in wanted if message.id in vectors and embedder.reads(message.text))
    return {message_id: vectors[message_id] for message_id in readable if len(vectors[message_id]) == made.shape[1]}
