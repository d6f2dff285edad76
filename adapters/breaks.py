"""Where to cut a text that is too long for one message."""

import re
import unicodedata

_BREAKS = tuple(map(re.compile, (r"\n\n", r"\n", r"[.!?]\s|[。！？]", r"\s|[，、；]")))
_JOINER = "\u200d"
_FLAG_LETTERS = re.compile("[\U0001f1e6-\U0001f1ff]*")


def natural_end(text: str, longest: int) -> int:
    """The best break in the second half of `longest` characters, else the last place that is not inside a symbol.

    The text is longer than that, and nothing after its next character counts.
    """
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, longest // 2, longest)]:
            return ends[-1]
    return next((end for end in range(longest, longest // 2, -1) if not _within_a_symbol(text, end)), longest)


def _within_a_symbol(text: str, position: int) -> bool:
    """Whether a cut would part an accent from its letter, or take an emoji or a flag apart."""
    before, after = text[position - 1], text[position]
    is_skin_tone = "\U0001f3fb" <= after <= "\U0001f3ff"
    if before == _JOINER or is_skin_tone or unicodedata.category(after) in ("Mn", "Mc", "Me", "Cf"):
        return True
    flag_letters = _FLAG_LETTERS.match(text[position::-1])
    return flag_letters is not None and len(flag_letters[0]) > 0 and len(flag_letters[0]) % 2 == 0
