"""The result of one check of a set-up, for `wellkept init` and `wellkept doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""
