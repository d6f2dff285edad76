"""One search, in the steps that read an index. Only messages that the audience may see have any part in it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bot.recall import ranking, terms
from bot.recall.embedder import Scores, Vectors
from bot.recall.index import Index, Mask, among
from bot.recall.matching import match
from bot.recall.query import Query
from bot.recall.question import Question, naming
from storage.records import Audience

Closeness = Callable[[Vectors], Scores]
"""How near each vector is to the question."""


class Search:
    def __init__(self, query: Query, question: Question, audience: Audience, limit: int) -> None:
        self.question = question
        self.hidden = set(query.skip)
        self._query = query
        self._audience = audience
        self._limit = limit
        self._last_visible: tuple[object, Mask] | None = None

    def prepare(self, index: Index) -> bool:
        """Finds the speakers that the question names. False if there is nothing to search."""
        visible = self._visible(index)
        folded = terms.fold(self.question.text)
        words = set(terms.runs(folded)[0])
        named = {
            account: name
            for account, name in index.names.items()
            if name.is_in(folded, words) and (visible & (index["account"] == account)).any()
        }
        if named and self._query.around:
            self.question = naming(self.question, named)
        elif named:
            self.question = replace(self.question, speakers=tuple(named))
        return bool(visible.any())

    def rank(self, closeness: Closeness | None, index: Index) -> list[ranking.Ranked]:
        visible = self._visible(index)
        wanted = visible & self._passing(index)
        if not wanted.any():
            return []
        matches = match(index, self.question, closeness(index.vectors) if closeness else None, visible)
        return ranking.rank(index, self._query, self.question, matches, visible, wanted, self._limit)

    def _visible(self, index: Index) -> Mask:
        state = (index, len(index), len(self.hidden))
        if self._last_visible is None or self._last_visible[0] != state:
            self._last_visible = state, self._find_visible(index)
        return self._last_visible[1]

    def _find_visible(self, index: Index) -> Mask:
        visible = among(index["session"], list(self._audience.session_ids))
        visible &= ~index["tainted"]
        if self._audience.since:
            visible &= index["sent_at"] >= self._audience.since
        return visible & ~among(index["id"], list(self.hidden))

    def _passing(self, index: Index) -> Mask:
        """The query's hard filters."""
        query, passing = self._query, np.ones(len(index), np.bool_)
        if query.since is not None:
            passing &= index["sent_at"] >= query.since
        if query.until is not None:
            passing &= index["sent_at"] <= query.until
        if part := terms.fold(query.speaker).strip().removeprefix("@"):
            passing &= among(
                index["account"], [account for account, name in index.names.items() if part in name.folded]
            )
        return passing
