from bot.recall import terms
from tests.recall.store import BAKING


async def test_distinctive_terms_are_rare_among_people_whatever_the_bot_repeats(store):
    await store.say(*BAKING)
    erased = await store.say("Zolvarin in the oven")
    await store.say(*["Zolvarin, noted"] * 10, by=None)
    assert await store.recall.distinctive(erased[0].space_id, erased) == terms.hashes("Zolvarin")


async def test_one_chinese_character_is_not_distinctive_beside_a_word(store):
    erhu, cat = await store.say("二胡", "猫")
    assert await store.recall.distinctive(erhu.space_id, [erhu, cat]) == {terms.hash_of("二胡"), terms.hash_of("猫")}


async def test_a_reply_with_the_same_meaning_is_found_with_or_without_a_stored_vector(store, endpoint):
    erased = await store.say("I bought a dog")
    replies = await store.say("You purchased a puppy", "The oboe is lovely", by=None)
    ids = [reply.id for reply in replies]
    assert await store.recall.similar(erased, ids) == set()
    await store.start(**endpoint.settings())
    assert await store.recall.similar(erased, ids) == {ids[0]}
    await store.embed()
    assert await store.recall.similar(erased, ids) == {ids[0]}


async def test_a_script_that_the_model_cannot_read_has_no_echoes_and_is_searched_by_words(store, endpoint):
    english = endpoint.vector
    endpoint.vector = lambda model, text: english(model, text if text.isascii() else "unknown")
    await store.start(**endpoint.settings())
    erased = await store.say("我买了一把二胡", "We purchased a puppy")
    [reply] = await store.say("明天会下雨", by=None)
    await store.embed()
    assert await store.recall.similar(erased, [reply.id]) == set()
    assert await store.find("二胡在哪里？") == ["我买了一把二胡"]
    assert await store.find("did I buy a dog?") == ["We purchased a puppy"]
