"""What the bot does: turns, memory, recall, erasure, commands and the model client."""
