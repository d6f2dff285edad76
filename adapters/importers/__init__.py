"""Readers of other programs' exports. They only translate: what gets stored is decided in `bot.transfer`."""
