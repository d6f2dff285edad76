"""The Telegram adapter: it translates between the Bot API and `bot.platform`."""
