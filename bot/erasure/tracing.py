"""Follows erased messages into the replies and summaries that were made from them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

from storage import replies, summaries
from storage.connection import Reader
from storage.records import Layer, Message, MessageId, SessionId, SummaryId


def positions(messages: Iterable[Message]) -> dict[SessionId, list[int]]:
    by_session = defaultdict(list)
    for message in messages:
        by_session[message.session_id].append(message.position)
    return {session_id: sorted(found) for session_id, found in by_session.items()}


async def readers(db: Reader, erased: Iterable[Message]) -> dict[MessageId, set[Layer]]:
    """The replies whose prompts held these messages word for word or as a fact, and in which layers."""
    found: dict[MessageId, set[Layer]] = defaultdict(set)
    for session_id, wanted in positions(erased).items():
        for reply_id, source in await replies.drawing_on(db, session_id, wanted[0], wanted[-1]):
            if source.layer is not Layer.SUMMARY and _any_between(wanted, source.first_position, source.last_position):
                found[reply_id].add(source.layer)
    return dict(found)


async def exposed(db: Reader, erased: Iterable[Message]) -> dict[MessageId, bytes]:
    """The terms of each reply that may have drawn on these messages, directly or through other replies.

    Every reply draws on the one before it, so that is all of a session's later replies, and then all the later
    replies of any session that drew on one of those.
    """
    starts = {session_id: wanted[0] for session_id, wanted in positions(erased).items()}
    unexplored = set(starts)
    while unexplored:
        session_id = unexplored.pop()
        for other, position in (await replies.carried_to(db, session_id, starts[session_id])).items():
            if position < starts.get(other, position + 1):
                starts[other] = position
                unexplored.add(other)
    found: dict[MessageId, bytes] = {}
    for session_id, start in starts.items():
        found.update(await replies.terms_from(db, session_id, start))
    return found


async def summaries_over(db: Reader, changed: Iterable[Message]) -> dict[SummaryId, SessionId]:
    """One path through the tiers for each message."""
    return {
        summary.id: session_id
        for session_id, wanted in positions(changed).items()
        for summary in await summaries.overlapping(db, session_id, wanted[0], wanted[-1])
        if _any_between(wanted, summary.first_position, summary.last_position)
    }


def _any_between(ordered: Sequence[int], first: int, last: int) -> bool:
    index = bisect_left(ordered, first)
    return index < len(ordered) and ordered[index] <= last
