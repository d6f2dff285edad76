"""What an erasure would take, held as ids until the operator confirms it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from bot.erasure import Selection
from storage.records import FactId, Message, MessageId
from storage.tombstones import Tombstone


@dataclass(slots=True)
class Preview:
    target: str
    """For the audit trail."""
    choices: list[MessageId] = field(default_factory=list)
    ticked: set[MessageId] = field(default_factory=set)
    spans: Sequence[Tombstone] = ()
    fact_ids: Sequence[FactId] = ()

    @classmethod
    def of(cls, target: str, found: Sequence[Message], spans: Sequence[Tombstone] = ()) -> Self:
        """All are ticked. A reply or a file goes with its message, so it is no choice of its own."""
        found_ids = {message.id for message in found}
        choices = [m.id for m in sorted(found, key=lambda m: (m.position, m.id)) if m.parent_id not in found_ids]
        return cls(target, choices, set(choices), spans)

    @property
    def selection(self) -> Selection:
        """A span also keeps later imports of its time out, so it holds only while nothing in it is spared."""
        if self.spans and len(self.ticked) == len(self.choices):
            return Selection(spans=self.spans)
        return Selection(set(self.ticked), fact_ids=self.fact_ids)
