"""Finds the replies that repeat an erased message. Where in doubt, a reply goes: that costs less than an echo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from bot.core import Core
from bot.erasure import tracing
from bot.erasure.marks import Marks, rare_terms
from bot.recall import terms
from storage import messages, summaries
from storage.connection import Reader
from storage.records import Message, MessageId

_COMPARED_BY_MEANING = 200
_FEW_MESSAGES = 20
"""Nearly any reply is near in meaning to one of many messages. Beyond a few, only their readers are compared."""


@dataclass(frozen=True, slots=True)
class Echoes:
    """Made before the erasing transaction, since it may load an index and embed."""

    marks: Marks
    rare: set[int]
    alike: set[MessageId]

    @classmethod
    async def of(cls, core: Core, erased: Sequence[Message], *, kept: str = "", by_meaning: bool) -> Self:
        """`kept` is the new text of an edit, whose words are no secret."""
        rare = await rare_terms(core.recall, erased) - terms.hashes(kept)
        alike: set[MessageId] = set()
        if by_meaning and erased and core.recall.embeds:
            candidates = list(await tracing.readers(core.db, erased))
            if len(erased) <= _FEW_MESSAGES:
                candidates += list(await tracing.exposed(core.db, erased))[-_COMPARED_BY_MEANING:]
            alike = await core.recall.similar(erased, list(dict.fromkeys(candidates)))
        return cls(Marks((message.text for message in erased), rare), rare, alike)

    async def among_all(self, db: Reader, erased: Sequence[Message]) -> set[MessageId]:
        """Among all the replies that could have drawn on them."""
        return self.alike | self.marks.found_in(await tracing.exposed(db, erased))

    async def with_a_trail(self, db: Reader, erased: Sequence[Message]) -> set[MessageId]:
        """Only those that had the words in their prompt: from a message, from another echo, or from a summary.

        For retention. It erases something every hour, and chance alone would soon take most recent replies too.
        """
        exposed = await tracing.exposed(db, erased)
        suspects = self.marks.found_in(exposed)
        summarised = [s.text or "" for s in await summaries.by_ids(db, await tracing.summaries_over(db, erased))]
        echoes = Marks(summarised, self.rare).found_in(exposed)
        trail = [*erased, *await messages.by_ids(db, echoes)]
        while further := (suspects & (await tracing.readers(db, trail)).keys()) - echoes:
            echoes |= further
            trail = await messages.by_ids(db, further)
        return echoes
