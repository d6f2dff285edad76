"""The chat commands. Each is declared once, as data, beside its handler."""
