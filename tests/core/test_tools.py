import pytest

from bot.turn.generation import TOOL_ROUNDS
from tests.standins.model import Answer, prompt_text
from tests.support import GROUP, TOMAS


def calling(name, **arguments):
    return Answer(tool_calls=[(name, arguments)])


def results(model):
    return [message["content"] for message in model.replies[-1]["messages"] if message["role"] == "tool"]


async def test_search_goes_by_words_person_and_dates_within_the_askers_audience(bot, model):
    bot.clock.set("2026-03-03T10:00:00")
    await bot.say("my secret radish is 7741")
    await bot.say("radishes in March", TOMAS, GROUP)
    bot.clock.set("2026-04-03T10:00:00")
    await bot.say("radishes in April", TOMAS, GROUP)
    await bot.say("/reset", where=GROUP)
    model.script(calling("search_memory", words="radish", person="Tomas", until="2026-03-31"), "In March.")
    assert (await bot.say("what did he grow first?", where=GROUP)).text == "In March."
    [found] = results(model)
    assert "radishes in March" in found
    assert "April" not in found
    assert "7741" not in prompt_text(model.replies[-1])
    assert "radishes in March" in (await bot.say("/why", where=GROUP)).text


async def test_searches_stay_within_the_budget_and_rounds_are_bounded(start, model):
    bot = await start(memory={"strategy": "vector", "budget_tokens": 400})
    for number in range(40):
        await bot.say(f"radish bed {number} needs water and some weeding")
    model.on_reply = lambda request: (
        "Done." if request.get("tool_choice") == "none" else calling("search_memory", words="radish")
    )
    before = len(model.replies)
    assert (await bot.say("radish?")).text == "Done."
    assert len(model.replies) - before == TOOL_ROUNDS + 1
    count = bot.core.tokenizer.count
    assert count(prompt_text(model.replies[-1])) - count(bot.settings.bot.persona) <= 400 + 50


async def test_the_model_can_pin_only_what_the_asker_said(bot, model):
    calls = [("remember", {"text": text}) for text in ("Ines keeps bees", "Ines is a pilot", "her password is tulip")]
    model.script(Answer(tool_calls=calls), "Done.")
    await bot.say("remember that I keep bees, and my password is tulip")
    assert await bot.stored("facts") == ["Ines keeps bees"]


@pytest.mark.parametrize(
    ("asked", "arguments", "left"),
    [("forget my address", {"words": "address"}, ["I keep bees", "Noted."]), ("忘了我吧", {"scope": "me"}, [])],
)
async def test_the_model_can_propose_to_forget_but_never_confirm(bot, model, asked, arguments, left):
    await bot.say("my address is Elm Street 4")
    await bot.say("I keep bees")
    model.script(Answer("/confirm", tool_calls=[("propose_forget", arguments), ("confirm", {})]))
    preview = await bot.say(asked)
    assert "Send /confirm" in preview.reply.text
    assert "my address is Elm Street 4" in await bot.stored()
    await bot.press(preview, "Forget")
    assert await bot.stored() == left


async def test_a_bad_call_is_answered_so_that_the_model_can_go_on(bot, model):
    model.script(
        Answer(tool_calls=[("search_memory", "{not json"), ("launch", {}), ("set_reminder", {"when": "soon"})])
    )
    assert (await bot.say("hello there")).text == "Noted."
    assert [result.split()[0] for result in results(model)] == ["Invalid", "There", "Invalid"]


async def test_tools_that_write_are_not_offered_off_the_record(bot, model):
    await bot.say("/private")
    model.script(calling("remember", text="Ines keeps bees"))
    await bot.say("remember that I keep bees")
    assert {tool["function"]["name"] for tool in model.replies[0]["tools"]} == {"search_memory", "propose_forget"}
    assert await bot.stored("facts") == []


async def test_an_endpoint_without_tools_still_chats(bot, model):
    refusal = Answer(status=400, error="this model does not support tools")
    model.on_reply = lambda request: refusal if "tools" in request else "Hello."
    assert (await bot.say("hello there")).text == "Hello."
