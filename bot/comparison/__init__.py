"""What a chat would cost under each strategy, found by replaying it through the bot's own memory."""
