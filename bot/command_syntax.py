"""What counts as a command, alike for a live message and for one in an export."""

import re

COMMAND = re.compile(r"/(?P<name>[A-Za-z][A-Za-z0-9_]{0,31})(?:@(?P<bot>[A-Za-z0-9_]+))?(?=\s|$|[^\x00-\x7f])")
"""Chinese needs no space after the name. Telegram may add the name of the bot that is meant."""
