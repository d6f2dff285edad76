"""Ranks the messages of an index for a question."""

from typing import NamedTuple

import numpy as np

from bot.recall import terms
from bot.recall.embedder import Scores
from bot.recall.index import NONE, Index, Mask
from bot.recall.question import Question
from storage.records import MessageId


class Ranked(NamedTuple):
    id: MessageId
    score: float
    reasons: tuple[str, ...]


def rank(
    index: Index, question: Question, closeness: Scores | None, visible: Mask, wanted: Mask, *, around: bool, limit: int
) -> list[Ranked]:
    total = int(visible.sum())
    words = np.zeros(len(index), np.float32)
    for weight, slots in zip(
        question.weights.values(), index.postings.of([terms.hash_of(t) for t in question.weights]), strict=True
    ):
        slots = slots[visible[slots]]
        words[slots] += weight * np.log(1 + (total - len(slots) + 0.5) / (len(slots) + 0.5))
    dated = np.zeros(len(index), np.bool_)
    for start, end in question.spans:
        dated |= visible & (index["sent_at"] >= start) & (index["sent_at"] < end)
    reasons = {"words": words > 0, "date": dated}
    score = words / (words.max() or 1) + 0.3 * dated
    if closeness is not None:
        reasons["meaning"] = visible & index["embedded"] & (closeness > 0.3)
        score += np.where(reasons["meaning"], closeness, 0)
    if around:
        lent = sum(np.where(index[side] == NONE, 0, score[index[side]]) for side in ("before", "after"))
        reasons["neighbour"] = np.asarray(lent) > 0
        score = score + 0.3 * lent
    slots = np.flatnonzero(wanted & (score > 0))
    best = slots[np.argsort(-score[slots])[:limit]]
    return [
        Ranked(MessageId(int(index["id"][s])), float(score[s]), tuple(r for r, m in reasons.items() if m[s]))
        for s in best
    ]
