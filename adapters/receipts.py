"""What the command line and the console tell the operator about an erasure."""

from dataclasses import asdict

from bot.erasure import Receipt

OUT_OF_REACH = (
    "Out of reach: the platform's copies, the model provider's logs, backups, and other people's own messages."
)


def counts(receipt: Receipt) -> str:
    """What is deleted. Scripts read this line, so the cuts are told apart from it."""
    return ", ".join(f"{name}: {count:,}" for name, count in asdict(receipt).items() if name != "cuts")
