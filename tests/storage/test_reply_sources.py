from storage import messages, people, replies, sessions
from storage.records import Kind, Layer, Source


async def test_sources_that_share_a_row_do_not_cover_what_lies_between_them(db):
    async with db.transaction() as tx:
        session = await sessions.ensure(tx, "telegram:1", await people.ensure(tx, "telegram:1"))
        reply_id = await messages.append(tx, session, messages.Draft(None, Kind.REPLY, "Noted.", b"", 1))
        recalled = [Source(Layer.RECALL, session.id, position, position) for position in (10, 20, 30)]
        window = Source(Layer.WINDOW, session.id, 40, 60)
        await replies.record(tx, reply_id, [window, *recalled])
    assert await db.value("SELECT COUNT(*) FROM reply_sources") == 2
    assert await replies.sources(db, reply_id) == [*recalled, window]
    assert await replies.drawing_on(db, session.id, 11, 19) == []
    assert await replies.drawing_on(db, session.id, 20, 29) == [(reply_id, recalled[1])]
    assert await replies.drawing_on(db, session.id, 50, 50) == [(reply_id, window)]
