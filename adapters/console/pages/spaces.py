"""The lists of spaces and sessions, with their counts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from aiohttp import web

from adapters.console.page import Page
from adapters.console.places import SessionView, Space
from storage import statistics
from storage.records import SpaceId
from storage.statistics import SessionStats


@dataclass(frozen=True, slots=True)
class Counts:
    """All that is shown of a closed place."""

    place: Space | SessionView
    messages: int
    summaries: int
    facts: int
    last_at: int | None


async def all_spaces(page: Page) -> web.Response:
    by_space: dict[SpaceId, list[SessionStats]] = defaultdict(list)
    for stats in await statistics.sessions(page.core.db):
        if view := page.places.sessions.get(stats.id):
            by_space[view.space.id].append(stats)
    listed = sorted((page.places.spaces[space_id] for space_id in by_space), key=lambda space: space.private)
    return page.render("spaces", rows=page.paged([_add_up(space, by_space[space.id]) for space in listed]))


async def one_space(page: Page) -> web.Response:
    space, views = page.places.space(page.id), page.places.sessions
    counted = await statistics.sessions(page.core.db, space_key=space.sessions[0].session.space_key)
    rows = [_add_up(views[stats.id], [stats]) for stats in counted if stats.id in views]
    return page.render("space", space=space, rows=page.paged(rows))


async def counts_of(page: Page, view: SessionView) -> Counts:
    return _add_up(view, await statistics.sessions(page.core.db, key=view.session.key))


def _add_up(place: Space | SessionView, counted: Sequence[SessionStats]) -> Counts:
    return Counts(
        place,
        sum(stats.messages for stats in counted),
        sum(stats.summaries for stats in counted),
        sum(stats.facts for stats in counted),
        None if place.closed else max((stats.last_at for stats in counted if stats.last_at), default=None),
    )
