"""Memory follows Discord: edits, deletions, removals, and what was missed while the bot was away."""

import asyncio
import time

import discord
import pytest

from adapters.discord import adapter, catch_up
from storage.errors import BusyError
from tests.discord.world import open_world
from tests.standins.model import Answer, prompt_text


async def remembered(world, model):
    """All that a question about snacks brings into a prompt in #general."""
    await world.ask(world.tomas, world.general, "what was the favourite snack?")
    return prompt_text(model.replies[-1])


def questions(model):
    return [prompt_text({"messages": request["messages"][-1:]}) for request in model.replies]


async def spaces(world):
    return await world.bot.gateway.spaces("discord")


async def test_s20_an_edit_replaces_the_stored_text(world, model):
    message = await world.ask(world.ines, world.general, "my favourite snack is walnuts")
    await world.restart()
    await world.ines.edit(message, f"{world.mention} my favourite snack is cashews")

    assert len(model.replies) == 1
    assert "walnuts" not in await world.recall(world.ines, world.general, "snack")
    prompt = await remembered(world, model)
    assert (prompt.count("my favourite snack is cashews"), prompt.count("walnuts")) == (1, 0)


async def test_an_edit_that_hides_the_text_from_the_bot_erases_the_old_text(world, model):
    message = await world.ask(world.ines, world.general, "my favourite snack is walnuts")
    await world.ines.edit(message, "never mind")

    assert "walnuts" not in await remembered(world, model)


async def test_s20_deleting_a_question_drops_the_answer_being_written(world, model):
    rest = asyncio.Event()
    model.script(Answer(chunks=["Walnuts", " are fine."], hold=rest, hold_after=1))
    message = await world.tomas.send(world.general, f"{world.mention} is my favourite snack, walnuts, healthy?")
    await world.until_sent("Walnuts")

    await world.tomas.delete(message)
    rest.set()
    await world.settle()

    assert "alnuts" not in " ".join(world.texts(world.general))
    assert "alnuts" not in await remembered(world, model)


async def test_a_deletion_right_behind_its_message_does_not_overtake_it(world, model, monkeypatch):
    accept = world.tap.accept

    async def slow_accept(incoming, outlet):
        await asyncio.to_thread(time.sleep, 0.05)
        return await accept(incoming, outlet)

    monkeypatch.setattr(world.tap, "accept", slow_accept)
    await world.ask(world.ines, world.general, "hello")
    message = world.backend.create_message(world.general.id, world.ines.id, f"{world.mention} my snack is walnuts")
    world.backend.delete_message(world.general.id, message.id)
    await world.settle()

    assert "walnuts" not in await remembered(world, model)


async def test_a_deletion_outlasts_a_busy_store(world, monkeypatch):
    message = await world.ask(world.ines, world.general, "my favourite snack is walnuts")
    failures = [BusyError()]

    async def busy_once(*arguments):
        if failures:
            raise failures.pop()
        await world.bot.gateway.deleted(*arguments)

    world.tap.deleted = busy_once
    monkeypatch.setattr(adapter, "RETRY_SECONDS", (0.01,))
    await world.ines.delete(message)

    assert await world.bot.stored() == []


async def test_a_bulk_deletion_erases_each_message(world, model):
    snacks = ("walnuts", "cashews", "figs")
    messages = [await world.ask(world.ines, world.general, f"my favourite snack is {snack}") for snack in snacks]
    world.backend.bulk_delete_messages(world.general.id, [message.id for message in messages[:2]])
    await world.settle()

    prompt = await remembered(world, model)
    assert [snack for snack in snacks if snack in prompt] == ["figs"]


@pytest.mark.parametrize("deleted", ["channel", "thread", "channel of an archived thread"])
async def test_deleting_a_channel_or_thread_erases_it(world, deleted):
    channel = world.guild.create_text_channel("snacks")
    thread = world.thread(channel, world.ines)
    await world.ask(world.ines, channel if deleted == "channel" else thread, "my favourite snack is walnuts")
    assert await world.bot.stored()

    world.backend.edit_channel(thread.id, {}, thread_metadata={"archived": "archived" in deleted})
    world.backend.delete_channel(thread.id if deleted == "thread" else channel.id)
    await world.settle()

    assert await world.bot.stored() == []


async def test_a_removal_counts_but_an_outage_does_not(world):
    await world.ask(world.ines, world.general, "hello")
    guild = world.backend.guilds[world.guild.id]

    world.backend.emit("GUILD_DELETE", {"id": str(guild.id), "unavailable": True})
    await world.settle()
    assert await spaces(world) == [f"discord:{guild.id}"]

    world.backend.remove_guild(guild.id)
    await world.settle()
    assert await spaces(world) == []


async def test_a_removal_and_a_return_are_noticed_after_the_bot_was_down(world):
    await world.ask(world.ines, world.general, "hello")

    async with world.down():
        guild = world.backend.guilds.pop(world.guild.id)
    assert await spaces(world) == []

    async with world.down():
        world.backend.guilds[guild.id] = guild
    assert await spaces(world) == [f"discord:{guild.id}"]


async def test_a_failure_to_list_the_servers_removes_none(world):
    await world.ask(world.ines, world.general, "hello")

    async with world.down():
        world.env.inject_error("GET", "/users/@me/guilds")

    assert await spaces(world) == [f"discord:{world.guild.id}"]


async def test_missed_messages_are_answered_once_and_in_order(offline, connect, model):
    role = offline.guild.create_role("Gardeners")
    mei = offline.join("Mei", [role])
    world = await connect({"allow": [role.id, offline.tomas.id]})
    await world.ask(mei, world.general, "is the ferry running?")
    await world.dm(world.tomas, "hello")

    async with world.down():
        await mei.send(world.general, f"{world.mention} and on Sunday?")
        await mei.send(world.general, "not for the bot")
        await mei.send(world.general, f"{world.mention} and on Monday?")
        await world.tomas.send_dm("are you there?")
    asked = "\n".join(questions(model)[2:])
    calls = len(model.replies)
    await world.restart()

    assert asked.index("and on Sunday?") < asked.index("and on Monday?")
    assert "are you there?" in asked
    assert "ferry" not in asked
    assert len(model.replies) == calls


async def test_a_connection_that_was_not_resumed_catches_up_before_anything_new(world, model):
    await world.ask(world.ines, world.general, "hello")
    shard = world.adapter.get_shard(0)
    await shard.disconnect()
    await world.ines.send(world.general, f"{world.mention} missed")

    await shard.reconnect()
    await world.ask(world.ines, world.general, "new")

    assert list(dict.fromkeys(incoming.text for incoming in world.tap.accepted)) == ["hello", "missed", "new"]


@pytest.mark.parametrize(("hours", "answered"), [(24, ["recent"]), (0, [])])
async def test_catching_up_keeps_to_its_age(connect, hours, answered):
    world = await connect({"catch_up_hours": hours})
    await world.dm(world.ines, "hello")

    async with world.down():
        await world.ines.send_dm("stale")
        world.backend.advance_clock(25 * 3600)
        await world.ines.send_dm("recent")

    assert [incoming.text for incoming in world.tap.accepted] == answered


async def test_catching_up_repeats_no_command_and_nothing_said_off_the_record(world, model):
    for text in ("hello", "/reset", "/private", "my locker is 7741-plum"):
        await world.dm(world.ines, text)
    sent = world.ever_sent()

    await world.restart()

    assert world.ever_sent() == sent
    assert len(model.replies) == 2


async def test_catching_up_asks_only_where_something_may_be_new(world, monkeypatch):
    monkeypatch.setattr(catch_up, "MAX_LOOKUPS", 1)
    await world.ask(world.ines, world.general, "hello")
    await world.dm(world.ines, "hello")
    world.backend.advance_clock(25 * 3600)
    await world.dm(world.tomas, "hello")

    await world.restart()

    read = [entry.path for entry in world.requests("GET", "/messages")]
    assert read == [f"/channels/{world.tomas.user.dm_channel.id}/messages"]


async def test_catching_up_keeps_no_talk_from_before_the_bot_was_told_to_listen(connect):
    world = await connect({"message_content": True})
    boss = world.join("Mei", [world.guild.create_role("Boss", permissions=discord.Permissions(manage_guild=True))])
    await world.ask(world.ines, world.general, "hello")
    await world.ines.send(world.general, "said before")
    await world.ask(boss, world.general, "/admin listen on")

    async with world.down():
        await world.ines.send(world.general, "said after")

    assert [text for text in await world.bot.stored() if text.startswith("said")] == ["said after"]


async def test_a_process_leaves_the_servers_of_other_shards_alone(start):
    async with open_world(shard_count=2) as world:
        await world.connect(await start(discord={"allow": ["*"], "shard_count": 2}))
        shard_id = world.adapter.get_guild(world.guild.id).shard_id
        await world.ask(world.ines, world.general, "hello")

        async with world.down(discord={"shard_ids": [1 - shard_id]}):
            await world.ines.send(world.general, f"{world.mention} missed")
        assert (world.tap.accepted, await spaces(world)) == ([], [f"discord:{world.guild.id}"])

        async with world.down(discord={"shard_ids": [shard_id]}):
            pass
        assert world.tap.accepted[-1].text == "missed"
