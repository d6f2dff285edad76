"""Finds the older messages that bear on a question, by their words and their meaning."""
