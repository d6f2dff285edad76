"""The result of one check of a set-up, for `wellkept init` and `wellkept doctor`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


def failure(subject: str, error: Exception) -> Finding:
    """Our errors end with what to do, as a sentence of its own or after a colon."""
    text = str(error)
    problem, _, fix = text.rpartition(". " if ". " in text else ": ")
    if not problem:
        return Finding(subject, "failed", text)
    return Finding(subject, "failed", f"{problem}.", fix[:1].upper() + fix[1:])


def failed(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.status == "failed"]
