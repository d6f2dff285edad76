"""What happened while the bot was away. Discord replays events only to a connection that resumes."""

import logging
from contextlib import suppress
from datetime import UTC, datetime

import discord

from adapters.discord.errors import ForbiddenError, GoneError, platform_errors
from adapters.discord.events import NAME, from_message, id_of, is_blank, is_from_a_person, key, own_id
from bot.gateway import Gateway
from bot.platform import PlatformError

log = logging.getLogger(__name__)

MAX_MESSAGES = 500
"""The newest ones of each channel."""
MAX_LOOKUPS = 1000
"""Direct messages and archived threads cost requests even where nothing is new, so only the latest are looked at."""


class CatchUp:
    def __init__(self, client: discord.AutoShardedClient, gateway: Gateway) -> None:
        self._client = client
        self._gateway = gateway
        self._gaps: dict[int, tuple[datetime, datetime]] = {}

    async def note_gaps(self, shard_id: int) -> list[int]:
        """Returns the shard's channels that may hold missed messages. Call it before a new message is stored."""
        hours = self._gateway.settings.discord.catch_up_hours
        if not hours:
            return []
        now = discord.utils.utcnow()
        oldest = max(now.timestamp() - hours * 3600, discord.utils.DISCORD_EPOCH / 1000)
        last_seen = await self._gateway.last_seen(NAME)
        lookups = MAX_LOOKUPS if shard_id == 0 else 0  # direct messages belong to the first shard
        behind = []
        for session in sorted(last_seen, key=last_seen.__getitem__, reverse=True):
            # A second early: times are stored in whole seconds, and the bot ignores what it has already seen.
            since = datetime.fromtimestamp(max(last_seen[session] - 1, oldest), UTC)
            channel = self._client.get_channel(id_of(session))
            if isinstance(channel, discord.abc.GuildChannel | discord.Thread):
                newest = getattr(channel, "last_message_id", None)
                if channel.guild.shard_id != shard_id or not newest or discord.utils.snowflake_time(newest) < since:
                    continue
            elif (lookups := lookups - 1) < 0:
                continue
            behind.append(id_of(session))
            self._gaps.setdefault(id_of(session), (since, now))
        return behind

    async def missed(self, channel_id: int) -> list[discord.Message]:
        """People's messages in the channel's gap, oldest first. Each gap is given out once."""
        if (gap := self._gaps.pop(channel_id, None)) is None:
            return []
        try:
            with suppress(GoneError, ForbiddenError), platform_errors():
                return await self._read(channel_id, *gap)
        except PlatformError as error:
            log.warning("Could not catch up on %s: %s", key(channel_id), error)
        return []

    async def compare_servers(self, shard_id: int) -> None:
        """Tells the bot of the servers that removed or added it in the meantime."""
        try:
            with platform_errors():
                # The library's own list keeps a server that was left between two connections.
                joined = {guild.id async for guild in self._client.fetch_guilds(limit=None, with_counts=False)}
        except PlatformError as error:
            log.warning("Could not list the bot's servers: %s", error)
            return
        joined |= {guild.id for guild in self._client.guilds if guild.unavailable}  # an outage is not a removal
        believed = {id_of(space) for space in await self._gateway.spaces(NAME)}
        for guild_id in joined ^ believed:
            if (guild_id >> 22) % (self._client.shard_count or 1) == shard_id:
                await (self._gateway.added_to if guild_id in joined else self._gateway.removed_from)(key(guild_id))

    async def _read(self, channel_id: int, since: datetime, until: datetime) -> list[discord.Message]:
        channel = self._client.get_channel(channel_id) or await self._client.fetch_channel(channel_id)
        if not isinstance(channel, discord.abc.Messageable):
            return []
        guild = getattr(channel, "guild", None)
        if guild and not self._client.get_guild(guild.id):
            return []  # another process serves it
        messages, bot_id, was_present = [], own_id(self._client), False
        async for message in channel.history(limit=MAX_MESSAGES):
            if message.created_at < since:
                break
            if message.created_at > until:
                continue
            # Talk from before the bot last spoke was not missed but dropped: it may not have been listening yet.
            was_present |= message.author.id == bot_id
            if is_from_a_person(message) and (not was_present or from_message(message, bot_id).addressed):
                messages.append(message)
        if guild:
            await _add_roles(guild, messages)
        return messages[::-1]


async def _add_roles(guild: discord.Guild, messages: list[discord.Message]) -> None:
    """History comes without the authors' nicknames and roles, and a role may be what admits them."""
    members = {}
    for user_id in {message.author.id for message in messages if not is_blank(message)}:
        with suppress(discord.NotFound):
            members[user_id] = await guild.fetch_member(user_id)
    for message in messages:
        message.author = members.get(message.author.id, message.author)
