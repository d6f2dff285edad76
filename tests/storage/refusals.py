"""What every fault of the store must come to: nothing acknowledged, one sentence, and a second try that works."""

import re

import pytest

from storage.errors import StorageError
from tests.support import Exchange

FULL = "My disk is full, so I could not save that."
BUSY = "My memory is busy, so I could not save that yet."
BROKEN = "I cannot use my memory right now, which the bot's operator has to fix."


async def refused(bot, event, sentence):
    """Offers the event twice, as an adapter would. Returns the line for the operator."""
    exchange = Exchange(event, bot.ids)
    for _ in range(2):
        with pytest.raises(StorageError) as failure:
            await bot.gateway.accept(event, exchange)
    assert len(exchange.sent) == 1
    assert re.fullmatch(rf"{re.escape(sentence)}.* \(ref\. \w+\)", exchange.text)
    return str(failure.value)


async def answered_now(bot, event):
    exchange = await bot.offer(event)
    await exchange.handled
    assert exchange.text == "Noted."
    assert (await bot.stored()).count(event.text) == 1
